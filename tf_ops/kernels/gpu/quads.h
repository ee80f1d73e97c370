// Four floats, which a thread loads at once.
#pragma once

#include "kernels/gpu/device.h"

namespace jsenet {

struct alignas(16) Quad {
  float at[4];

  constexpr void Add(float factor, Quad other) {
    for (int i = 0; i < 4; ++i) at[i] += factor * other.at[i];
  }
};

// The matrix itself if its layout allows, or else a copy whose rows are padded with zeros.
inline Matrix<const Quad> InQuads(Floats matrix, Device& device) {
  if (matrix.cols % 4 == 0 && uintptr_t(matrix.data) % alignof(Quad) == 0) {
    return {reinterpret_cast<const Quad*>(matrix.data), matrix.rows, matrix.cols / 4};
  }
  const int64_t quads = CeilDiv(matrix.cols, 4);
  const Matrix<Quad> copy{device.Allocate<Quad>(matrix.rows * quads), matrix.rows, quads};
  device.ForEach(copy.rows, 4 * quads, [=] JSENET_THREAD(int64_t row, int64_t c) {
    copy[row][c / 4].at[c % 4] = c < matrix.cols ? matrix[row][c] : 0;
  });
  return copy;
}

}  // namespace jsenet
