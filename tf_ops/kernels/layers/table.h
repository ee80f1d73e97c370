// Who reads whom: a neighbour table, and its transpose for gradients.
#pragma once

#include <vector>

#include "kernels/common.h"

namespace jsenet {

struct IndexRange {
  const int32_t *first, *last;
  const int32_t* begin() const { return first; }
  const int32_t* end() const { return last; }
  int64_t size() const { return last - first; }
};

// For each query, indices of supports. An index equal to `supports` is padding.
class Table {
 public:
  // Throws if an index is out of range.
  Table(Matrix<const int32_t> indices, int64_t supports);

  int64_t queries() const { return indices_.rows; }
  int32_t supports() const { return supports_; }
  IndexRange operator[](int64_t query) const { return {indices_[query], indices_[query + 1]}; }

 private:
  Matrix<const int32_t> indices_;
  int32_t supports_;
};

// For each support, the queries that list it, in rising order. With it a gradient is a gather:
// no two threads write to one place, and sums have a fixed order.
class TransposedTable {
 public:
  explicit TransposedTable(const Table& table);

  IndexRange operator[](int64_t support) const {
    return {queries_.data() + starts_[support], queries_.data() + starts_[support + 1]};
  }

 private:
  std::vector<int64_t> starts_;
  std::vector<int32_t> queries_;
};

}  // namespace jsenet
