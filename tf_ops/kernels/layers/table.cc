#include "kernels/layers/table.h"

#include <numeric>

namespace jsenet {

void Table::Check() const {
  uint32_t highest = 0;  // A negative index counts as a huge one.
  const auto take = [&](IndexRange indices) {
    for (uint32_t index : indices) highest = std::max(highest, index);
  };
  if (width_ == indices_.cols) {  // One long loop is many times faster than one for each query.
    take({indices_.data, indices_.data + indices_.size()});
  } else {
    for (int64_t query = 0; query < queries(); ++query) take((*this)[query]);
  }
  Require(highest <= uint32_t(supports_),
          "neighbors must lie between 0 and the number of supports");
}

TransposedTable::TransposedTable(const Table& table) : starts_(int64_t(table.supports()) + 2) {
  table.Check();
  const int32_t padding = table.supports();
  for (int64_t query = 0; query < table.queries(); ++query) {
    for (int32_t support : table[query]) {
      if (support != padding) ++starts_[support + 2];
    }
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  queries_.resize(starts_.back());
  for (int64_t query = 0; query < table.queries(); ++query) {
    for (int32_t support : table[query]) {
      if (support != padding) queries_[starts_[support + 1]++] = query;
    }
  }
}

}  // namespace jsenet
