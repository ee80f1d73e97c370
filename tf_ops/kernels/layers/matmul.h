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

// The right factor of a product: a matrix or its transpose.
struct Factor {
  Floats matrix;
  bool transposed;

  int64_t depth() const { return transposed ? matrix.cols : matrix.rows; }
  int64_t cols() const { return transposed ? matrix.rows : matrix.cols; }
};

// Multiplies by a factor piece by piece. Each piece is first copied into panels of kPanelCols
// columns, which a tile reads front to back. One thread uses one Multiplier.
class Multiplier {
 public:
  static constexpr int64_t kPieceDepth = 256, kPieceCols = 128, kRowsAtOnce = 8 * kTileRows;

  // Calls emit(row, col, vector, is_first) for the columns [begin, end) of left * right. A place
  // may get several vectors, which add up. Rows of `left` may be longer than the depth.
  template <class Emit>
  void Multiply(Floats left, Factor right, int64_t begin, int64_t end, const Emit& emit) {
    for (int64_t first_col = begin; first_col < end; first_col += kPieceCols) {
      const int64_t cols = std::min(kPieceCols, end - first_col);
      for (int64_t first = 0; first == 0 || first < right.depth(); first += kPieceDepth) {
        const int64_t depth = std::min(kPieceDepth, right.depth() - first), stride = left.cols;
        Pack(right, first, depth, first_col, cols);
        for (int64_t first_row = 0; first_row < left.rows; first_row += kRowsAtOnce) {
          const auto tile = [&](int64_t row, int64_t col, auto rows, auto vecs) {
            const float *a = left[first_row + row] + first, *b = At(0, col);
            MultiplyTile<rows, vecs>(
                depth, [=](int i, int64_t p) { return a[i * stride + p]; },
                [=](int64_t p, int v) { return Load(b + p * kPanelCols + v * kLanes); },
                [&](int i, int v, Vec sum) {
                  emit(first_row + row + i, first_col + col + v * kLanes, sum, first == 0);
                });
          };
          ForEachTile(std::min(kRowsAtOnce, left.rows - first_row), cols, tile);
        }
      }
    }
  }

 private:
  // A spare line after each panel keeps them from competing for the same cache sets.
  static constexpr int64_t kPanelSize = (kPieceDepth + 1) * kPanelCols;

  float* At(uint64_t p, uint64_t col) const {
    return panels_.data() + col / kPanelCols * kPanelSize + p * kPanelCols + col % kPanelCols;
  }

  void Pack(Factor right, int64_t first, int64_t depth, int64_t first_col, int64_t cols) const {
    if (!right.transposed) {
      for (int64_t p = 0; p < depth; ++p) {
        const float* from = right.matrix[first + p] + first_col;
        if (p + 8 < depth) Prefetch(from + 8 * right.matrix.cols, cols);
        ForEachVec(cols, [&](int64_t c, int64_t n) { Store(At(p, c), Load(from + c, n)); });
      }
      return;
    }
    ForEachVec(cols, [&](int64_t c, int64_t real_cols) {
      ForEachVec(depth, [&](int64_t p, int64_t n) {
        Vec square[kLanes];
        for (int i = 0; i < kLanes; ++i) {
          square[i] = i < real_cols ? Load(right.matrix[first_col + c + i] + first + p, n) : Vec{};
        }
        Transpose(square);
        for (int i = 0; i < kLanes; ++i) Store(At(p + i, c), square[i]);
      });
    });
  }

  Buffer panels_{kPieceCols / kPanelCols * kPanelSize};
};

// sum += the outer products of left_row(p) and right[p], over the rows p of `right`, which are
// padded to whole vectors. Only the first `cols` columns of `sum` take part.
template <class LeftRow>
void AddOuterProducts(const LeftRow& left_row, Floats right, Matrix<float> sum, int64_t cols) {
  ForEachTile(sum.rows, cols, [&](int64_t row, int64_t col, auto rows, auto vecs) {
    MultiplyTile<rows, vecs>(
        right.rows, [&](int i, int64_t p) { return left_row(p)[row + i]; },
        [&](int64_t p, int v) { return Load(right[p] + col + v * kLanes); },
        [&](int i, int v, Vec product) {
          const int64_t first = col + v * kLanes, count = cols - first;
          float* to = sum[row + i] + first;
          Store(to, Load(to, count) + product, count);
        });
  });
}

}  // namespace jsenet
