// Matrix products on blocks that are already in the cache. The caller says where each row comes
// from and where it goes, which a BLAS cannot do without copies.
#pragma once

#include <type_traits>

#include "kernels/common.h"
#include "kernels/simd.h"

namespace jsenet {

// A tile of 6 x 2 vectors and its operands fill the 16 registers of AVX2.
constexpr int kTileRows = 6, kPanelCols = 2 * kLanes;

// Calls emit(i, v, the sum over p of left(i, p) * right(p, v)) for each row i and vector v.
template <int Rows, int Vecs, class Left, class Right, class Emit>
JSENET_INLINE void MultiplyTile(int64_t depth, const Left& left, const Right& right,
                                const Emit& emit) {
  Vec sums[Rows][Vecs] = {};
  for (int64_t p = 0; p < depth; ++p) {
    Vec factors[Vecs];
#pragma GCC unroll 2
    for (int v = 0; v < Vecs; ++v) factors[v] = right(p, v);
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) {
      const Vec value = Broadcast(left(i, p));
#pragma GCC unroll 2
      for (int v = 0; v < Vecs; ++v) sums[i][v] += value * factors[v];
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 2
    for (int v = 0; v < Vecs; ++v) emit(i, v, sums[i][v]);
  }
}

// Calls tile(row, col, Rows, Vecs) over a rows x cols result, with the last two as constants.
template <class Tile>
JSENET_INLINE void ForEachTile(int64_t rows, int64_t cols, const Tile& tile) {
  using std::integral_constant;
  const auto panel = [&](int64_t col, auto vecs) {
    int64_t row = 0;
    for (; row + kTileRows <= rows; row += kTileRows) {
      tile(row, col, integral_constant<int, kTileRows>(), vecs);
    }
    if (rows - row >= 4) tile(row, col, integral_constant<int, 4>(), vecs), row += 4;
    if (rows - row >= 2) tile(row, col, integral_constant<int, 2>(), vecs), row += 2;
    if (rows - row >= 1) tile(row, col, integral_constant<int, 1>(), vecs);
  };
  int64_t col = 0;
  for (; cols - col > kLanes; col += kPanelCols) panel(col, integral_constant<int, 2>());
  if (col < cols) panel(col, integral_constant<int, 1>());
}

// The right factor of a product, as panels of kPanelCols columns, padded with zeros.
class PackedMatrix {
 public:
  PackedMatrix(int64_t depth, int64_t cols)
      : depth_(depth), cols_(cols), values_(depth * CeilDiv(cols, kPanelCols) * kPanelCols) {}

  // `from` has at least depth rows; columns from `first` on are taken.
  void Pack(Floats from, int64_t first = 0) {
    for (int64_t p = 0; p < depth_; ++p) {
      ForEachVec(cols_, [&](int64_t col, int64_t count) {
        Store(&At(p, col), Load(from[p] + first + col, count));
      });
    }
  }

  // The same for the transpose of `from`.
  void PackTransposed(Floats from, int64_t first = 0) {
    ForEachVec(cols_, [&](int64_t col, int64_t count) {
      for (int64_t p = 0; p < depth_; ++p) {
        Vec column{};
        for (int lane = 0; lane < count; ++lane) column[lane] = from[first + col + lane][p];
        Store(&At(p, col), column);
      }
    });
  }

  // Calls emit(row, col, vector) for each vector of left * this. Rows of `left` may be longer
  // than the depth.
  template <class Emit>
  void MultiplyFromLeft(Floats left, const Emit& emit) const {
    ForEachTile(left.rows, cols_, [&](int64_t row, int64_t col, auto rows, auto vecs) {
      const float *a = left[row], *b = &At(0, col);
      const int64_t stride = left.cols;
      MultiplyTile<rows, vecs>(
          depth_, [=](int i, int64_t p) { return a[i * stride + p]; },
          [=](int64_t p, int v) { return Load(b + p * kPanelCols + v * kLanes); },
          [&](int i, int v, Vec sum) { emit(row + i, col + v * kLanes, sum); });
    });
  }

 private:
  float& At(int64_t p, int64_t col) const {
    return values_.data()[(col / kPanelCols * depth_ + p) * kPanelCols + col % kPanelCols];
  }

  int64_t depth_, cols_;
  Buffer values_;
};

// sum += the outer products of left_row(p) and right[p], over the rows p of `right`.
// Those rows are padded to whole vectors.
template <class LeftRow>
void AddOuterProducts(const LeftRow& left_row, Floats right, Matrix<float> sum) {
  ForEachTile(sum.rows, sum.cols, [&](int64_t row, int64_t col, auto rows, auto vecs) {
    MultiplyTile<rows, vecs>(
        right.rows, [&](int i, int64_t p) { return left_row(p)[row + i]; },
        [&](int64_t p, int v) { return Load(right[p] + col + v * kLanes); },
        [&](int i, int v, Vec product) {
          const int64_t first = col + v * kLanes, count = sum.cols - first;
          float* to = sum[row + i] + first;
          Store(to, Load(to, count) + product, count);
        });
  });
}

}  // namespace jsenet
