#include "kernels/gpu/product.h"

namespace jsenet {
namespace {

constexpr int kTileRows = 8;
constexpr int64_t kWantedThreads = 1 << 16, kLeastSteps = 16;

// step(sums, first row, quad, p) adds the p-th of `steps` terms to a tile.
template <class Step>
Product SumTiles(int64_t rows, int64_t quads, int64_t steps, Device& device, Step step) {
  const int64_t tiles = CeilDiv(rows, kTileRows);
  const int64_t splits =
      std::clamp<int64_t>(kWantedThreads / (tiles * quads + 1), 1, steps / kLeastSteps + 1);
  const Matrix<Quad> parts = AllocateQuads(splits * tiles * kTileRows, quads, device);
  device.ForEach(splits * tiles, quads, [=] JSENET_THREAD(int64_t task, int64_t quad) {
    const int64_t split = task / tiles, row = task % tiles * kTileRows;
    Quad sums[kTileRows] = {};
    for (int64_t p = steps * split / splits, end = steps * (split + 1) / splits; p < end; ++p) {
      step(sums, row, quad, p);
    }
    for (int i = 0; i < kTileRows; ++i) parts[task * kTileRows + i][quad] = sums[i];
  });
  return {parts, tiles * kTileRows};
}

// A tile past the last row reads that row again. Nobody asks for its sums.
struct PlainStep {
  Quads left, right;

  constexpr void operator()(Quad* sums, int64_t row, int64_t quad, int64_t p) const {
    const Quad b[] = {right[4 * p][quad], right[4 * p + 1][quad], right[4 * p + 2][quad],
                      right[4 * p + 3][quad]};
    for (int i = 0; i < kTileRows; ++i) {
      const Quad a = left[std::min(row + i, left.rows - 1)][p];
      for (int j = 0; j < 4; ++j) sums[i].Add(a.at[j], b[j]);
    }
  }
};

struct TransposedStep {
  Quads left, right;

  constexpr void operator()(Quad* sums, int64_t row, int64_t quad, int64_t p) const {
    const Quad b = right[p][quad];
    for (int half = 0; half < 2; ++half) {
      const Quad a = left[p][std::min(row / 4 + half, left.cols - 1)];
      for (int j = 0; j < 4; ++j) sums[4 * half + j].Add(a.at[j], b);
    }
  }
};

}  // namespace

Quads InQuads(Floats matrix, Device& device) {
  if (matrix.cols % 4 == 0 && uintptr_t(matrix.data) % alignof(Quad) == 0) {
    return {reinterpret_cast<const Quad*>(matrix.data), matrix.rows, matrix.cols / 4};
  }
  const Matrix<Quad> copy = AllocateQuads(matrix.rows, CeilDiv(matrix.cols, 4), device);
  device.ForEach(copy.rows, 4 * copy.cols, [=] JSENET_THREAD(int64_t row, int64_t c) {
    copy[row][c / 4].at[c % 4] = c < matrix.cols ? matrix[row][c] : 0;
  });
  return copy;
}

void Write(Product product, Matrix<float> to, const Device& device) {
  device.ForEach(to.rows, to.cols,
                 [=] JSENET_THREAD(int64_t row, int64_t c) { to[row][c] = product(row, c); });
}

Product Multiply(Quads left, Quads right, Device& device) {
  return SumTiles(left.rows, right.cols, left.cols, device, PlainStep{left, right});
}

Product MultiplyTransposed(Quads left, Quads right, Device& device) {
  return SumTiles(4 * left.cols, right.cols, left.rows, device, TransposedStep{left, right});
}

}  // namespace jsenet
