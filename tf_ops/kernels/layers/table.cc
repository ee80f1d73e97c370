#include "kernels/layers/table.h"

#include <numeric>

namespace jsenet {

Table::Table(Matrix<const int32_t> indices, int64_t supports)
    : indices_(indices), supports_(supports) {
  uint32_t highest = 0;  // A negative index counts as a huge one.
  for (int64_t i = 0; i < indices.size(); ++i)
    highest = std::max<uint32_t>(highest, indices.data[i]);
  Require(highest <= supports, "neighbors must lie between 0 and the number of supports");
}

TransposedTable::TransposedTable(const Table& table) : starts_(int64_t(table.supports()) + 2) {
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
