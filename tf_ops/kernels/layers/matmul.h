// Matrix products on blocks that are already in the cache. The caller says where each row comes
// from and where it goes, which a BLAS cannot do without copies.
#pragma once

#include <type_traits>

#include "kernels/common.h"
#include "kernels/simd.h"

namespace jsenet {

// A tile of 6 x 2 vectors and its operands fill the 16 registers of AVX2. AVX-512 has 32.
constexpr int kTileRows = 6, kTileVecs = kLanes / 4;

// A right factor is first copied into panels, one cache line wide, which a tile reads front to
// back.
constexpr int64_t kPanelCols = 16, kPanelDepth = 256;

// Where its row `p` and its column `col` go. A spare line after each panel keeps them from
// competing for the same cache sets.
constexpr int64_t Place(uint64_t p, uint64_t col) {
  return (col / kPanelCols * (kPanelDepth + 1) + p) * kPanelCols + col % kPanelCols;
}

// Calls emit(i, v, the sum over p of left(i, p) * right(p, v)) for each row i and vector v.
template <int Rows, int Vecs, class Left, class Right, class Emit>
JSENET_INLINE void MultiplyTile(int64_t depth, const Left& left, const Right& right,
                                const Emit& emit) {
  Vec sums[Rows][Vecs] = {};
  for (int64_t p = 0; p < depth; ++p) {
    Vec factors[Vecs];
#pragma GCC unroll 4
    for (int v = 0; v < Vecs; ++v) factors[v] = right(p, v);
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) {
      const Vec value = Broadcast(left(i, p));
#pragma GCC unroll 4
      for (int v = 0; v < Vecs; ++v) sums[i][v] += value * factors[v];
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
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
  for (; cols - col > (kTileVecs - 1) * kLanes; col += kTileVecs * kLanes) {
    panel(col, integral_constant<int, kTileVecs>());
  }
  if (kTileVecs > 2 && cols - col > kLanes)
    panel(col, integral_constant<int, 2>()), col += 2 * kLanes;
  if (col < cols) panel(col, integral_constant<int, 1>());
}

// The right factor of a product: a matrix or its transpose.
struct Factor {
  Floats matrix;
  bool transposed;

  int64_t depth() const { return transposed ? matrix.cols : matrix.rows; }
  int64_t cols() const { return transposed ? matrix.rows : matrix.cols; }
};

// Multiplies by a factor piece by piece. One thread uses one Multiplier.
class Multiplier {
 public:
  static constexpr int64_t kPieceCols = 128, kRowsAtOnce = 8 * kTileRows;

  // Calls emit(row, col, vector, is_first) for the columns [begin, end) of left * right. A place
  // may get several vectors, which add up. Rows of `left` may be longer than the depth.
  template <class Emit>
  void Multiply(Floats left, Factor right, int64_t begin, int64_t end, const Emit& emit) {
    for (int64_t first_col = begin; first_col < end; first_col += kPieceCols) {
      const int64_t cols = std::min(kPieceCols, end - first_col);
      for (int64_t first = 0; first == 0 || first < right.depth(); first += kPanelDepth) {
        const int64_t depth = std::min(kPanelDepth, right.depth() - first), stride = left.cols;
        Pack(right, first, depth, first_col, cols);
        for (int64_t first_row = 0; first_row < left.rows; first_row += kRowsAtOnce) {
          const auto tile = [&](int64_t row, int64_t col, auto rows, auto vecs) {
            const float *a = left[first_row + row] + first, *b = At(0, col);
            MultiplyTile<rows, vecs>(
                depth, [=](int i, int64_t p) { return a[i * stride + p]; },
                [=](int64_t p, int v) { return Load(b + Place(p, v * kLanes)); },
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
  float* At(int64_t p, int64_t col) const { return panels_.data() + Place(p, col); }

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

  Buffer<> panels_{Place(0, kPieceCols)};
};

// Adds products of the form left^T * right, whose factors arrive as rows. Pieces of both are first
// copied into the order in which the tiles read them. One thread uses one of these.
class OuterProducts {
 public:
  // sum += the outer product of left(p) and right(p), for each p below `count`.
  // Only the first `cols` columns of `sum` take part.
  template <class Left, class Right>
  void Add(int64_t count, const Left& left, const Right& right, Matrix<float> sum, int64_t cols) {
    const int64_t depth = EvenPiece(count, kDepth, 1);
    for (int64_t first = 0; first < count; first += depth) {
      const int64_t rows = std::min(depth, count - first);
      for (int64_t top = 0; top < sum.rows; top += kSide) {
        const int64_t height = std::min(kSide, sum.rows - top);
        Copy(left, first, rows, top, height, [&](int64_t p, int64_t c) { return LeftAt(p) + c; });
        for (int64_t begin = 0; begin < cols; begin += kSide) {
          const int64_t width = std::min(kSide, cols - begin);
          Copy(right, first, rows, begin, width,
               [&](int64_t p, int64_t c) { return RightAt(p, c); });
          AddPiece(rows, {sum[top] + begin, height, sum.cols}, width);
        }
      }
    }
  }

 private:
  static constexpr int64_t kDepth = 192, kSide = 128;
  static constexpr int64_t kLeftStride = kSide + 16;

  float* LeftAt(int64_t p) const { return left_.data() + p * kLeftStride; }
  float* RightAt(int64_t p, int64_t col) const { return right_.data() + Place(p, col); }

  template <class Row, class Place>
  static void Copy(const Row& row, int64_t first, int64_t rows, int64_t first_col, int64_t cols,
                   const Place& place) {
    for (int64_t p = 0; p < rows; ++p) {
      const float* from = row(first + p) + first_col;
      ForEachVec(cols, [&](int64_t c, int64_t n) { Store(place(p, c), Load(from + c, n)); });
    }
  }

  void AddPiece(int64_t depth, Matrix<float> sum, int64_t cols) const {
    ForEachTile(sum.rows, cols, [&](int64_t row, int64_t col, auto rows, auto vecs) {
      const float *a = LeftAt(0) + row, *b = RightAt(0, col);
      MultiplyTile<rows, vecs>(
          depth, [=](int i, int64_t p) { return a[p * kLeftStride + i]; },
          [=](int64_t p, int v) { return Load(b + Place(p, v * kLanes)); },
          [&](int i, int v, Vec product) {
            const int64_t first = col + v * kLanes;
            float* to = sum[row + i] + first;
            Store(to, Load(to, cols - first) + product, cols - first);
          });
    });
  }

  Buffer<> left_{kDepth * kLeftStride}, right_{Place(0, kSide)};
};

}  // namespace jsenet
