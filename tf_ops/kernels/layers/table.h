// Who reads whom: a neighbour table, and its transpose for gradients.
#pragma once

#include <limits>
#include <vector>

#include "kernels/common.h"

namespace jsenet {

// For each query, indices of supports. An index equal to `supports` is padding.
class Table {
 public:
  // Only the first `width` columns count.
  Table(Matrix<const int32_t> indices, int64_t supports,
        int64_t width = std::numeric_limits<int64_t>::max())
      : indices_(indices), supports_(supports), width_(std::min(width, indices.cols)) {}

  // Throws if an index is out of range.
  void Check() const;

  constexpr int64_t queries() const { return indices_.rows; }
  constexpr int32_t supports() const { return supports_; }
  constexpr int64_t width() const { return width_; }
  constexpr IndexRange operator[](int64_t query) const {
    return {indices_[query], indices_[query] + width_};
  }

 private:
  Matrix<const int32_t> indices_;
  int32_t supports_;
  int64_t width_;
};

// For each support, the queries that list it, in rising order. With it a gradient is a gather:
// no two threads write to one place, and sums have a fixed order.
class TransposedTable {
 public:
  // Checks the table.
  explicit TransposedTable(const Table& table);

  IndexRange operator[](int64_t support) const {
    return {queries_.data() + starts_[support], queries_.data() + starts_[support + 1]};
  }

 private:
  std::vector<int64_t> starts_;
  std::vector<int32_t> queries_;
};

}  // namespace jsenet
