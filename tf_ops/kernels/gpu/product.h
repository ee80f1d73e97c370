// Matrix products in float32. A thread keeps a tile of 8 x 4 sums in its registers.
#pragma once

#include "kernels/gpu/device.h"

namespace jsenet {

// Four floats, which a thread loads at once.
struct alignas(16) Quad {
  float at[4];

  constexpr void Add(float factor, Quad other) {
    for (int i = 0; i < 4; ++i) at[i] += factor * other.at[i];
  }
};

// A matrix whose rows are padded with zeros to whole quads.
using Quads = Matrix<const Quad>;

inline Matrix<Quad> AllocateQuads(int64_t rows, int64_t quads, Device& device) {
  return {device.Allocate<Quad>(rows * quads), rows, quads};
}

// The matrix itself if its layout allows, or else a copy.
Quads InQuads(Floats matrix, Device& device);

// A product that few threads would share is split along its depth, to occupy the whole GPU.
struct Product {
  Quads parts;  // One after the other, each of `rows` rows.
  int64_t rows;

  constexpr float operator()(int64_t row, int64_t col) const {
    float sum = 0;
    for (; row < parts.rows; row += rows) sum += parts[row][col / 4].at[col % 4];
    return sum;
  }
};

void Write(Product product, Matrix<float> to, const Device& device);

// left * right. `right` has four rows for each quad in a row of `left`.
Product Multiply(Quads left, Quads right, Device& device);
// The transpose of left, times right. Both have equally many rows.
Product MultiplyTransposed(Quads left, Quads right, Device& device);

}  // namespace jsenet
