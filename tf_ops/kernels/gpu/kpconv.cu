// Sparse KPConv. Each entry of the table first gets a bit for each kernel point that reaches it.
// Then, for a slab of points whose sums fit in the cache, a thread sums four channels under one
// kernel point, reading only the features that count, and one product applies all the weights.
//
// The gradient sums d_y in the same way from the supports' side. Those sums give both gradients.
#include <cmath>

#include "kernels/geometry/nearest.h"
#include "kernels/gpu/groups.h"
#include "kernels/gpu/kernels.h"
#include "kernels/gpu/product.h"

namespace jsenet {
namespace {

constexpr int64_t kSlabQuads = 2 << 20;  // 32 MiB

JSENET_SHARED float SquareFrom(const KPConvGeometry& g, int64_t query, int64_t support, int64_t k) {
  const float *to = g.supports[support], *from = g.queries[query];
  const float offset[] = {to[0] - from[0], to[1] - from[1], to[2] - from[2]};
  return SquaredDistance(g.kernel_points[k], offset);
}

JSENET_SHARED float Influence(const KPConvGeometry& g, int64_t query, int64_t support, int64_t k) {
  return 1 - sqrtf(SquareFrom(g, query, support, k)) / g.extent;
}

const uint32_t* FindHits(const KPConvGeometry& g, Device& device) {
  static_assert(kMostKernelPoints <= 32);
  const int64_t width = g.neighbors.width();
  uint32_t* hits = device.Allocate<uint32_t>(g.queries.rows * width);
  device.ForEach(g.queries.rows, width, [=] JSENET_THREAD(int64_t query, int64_t column) {
    const int32_t support = g.neighbors[query].first[column];
    uint32_t bits = 0;
    for (int k = 0; IsReal(g.neighbors, support) && k < g.kernel_points.rows; ++k) {
      bits |= uint32_t(SquareFrom(g, query, support, k) < g.extent * g.extent) << k;
    }
    hits[query * width + column] = bits;
  });
  return hits;
}

// The weights as the right factor for sums of `depth` channels: (kernel points * depth, cols), with
// the depth padded as in the sums. For the gradient, each kernel point's matrix is transposed.
Quads Factor(Floats weights, int64_t kernel_size, bool transposed, Device& device) {
  const int64_t inputs = weights.rows / kernel_size;
  const int64_t depth = transposed ? weights.cols : inputs, padded = 4 * CeilDiv(depth, 4);
  const int64_t cols = transposed ? inputs : weights.cols;
  const Matrix<Quad> factor = AllocateQuads(kernel_size * padded, CeilDiv(cols, 4), device);
  device.ForEach(factor.rows, 4 * factor.cols, [=] JSENET_THREAD(int64_t row, int64_t c) {
    const int64_t first = row / padded * inputs, p = row % padded;
    float value = 0;
    if (p < depth && c < cols) value = transposed ? weights[first + c][p] : weights[first + p][c];
    factor[row][c / 4].at[c % 4] = value;
  });
  return factor;
}

int64_t SlabRows(int64_t rows, int64_t quads) {
  return EvenPiece(rows, kSlabQuads / (quads + 1) + 1, 1);
}

}  // namespace

void KPConv(const KPConvGeometry& g, Floats x, Floats weights, Matrix<float> y, Device device) {
  const uint32_t* hits = FindHits(g, device);
  const Quads features = InQuads(x, device);
  const Quads factor = Factor(weights, g.kernel_points.rows, false, device);
  const int64_t quads = g.kernel_points.rows * features.cols, rows = SlabRows(y.rows, quads);
  for (int64_t first = 0; first < y.rows; first += rows) {
    Device slab = device;
    const Matrix<Quad> sums = AllocateQuads(std::min(rows, y.rows - first), quads, slab);
    slab.ForEach(sums.rows, quads, [=] JSENET_THREAD(int64_t row, int64_t place) {
      const int64_t query = first + row, k = place / features.cols, quad = place % features.cols;
      const int32_t width = g.neighbors.width();
      Quad sum{};
      for (int32_t column = 0; column < width; ++column) {
        if (!(hits[query * width + column] >> k & 1)) continue;
        const int32_t support = g.neighbors[query].first[column];
        sum.Add(Influence(g, query, support, k), features[support][quad]);
      }
      sums[row][place] = sum;
    });
    Write(Multiply(sums, factor, slab), y.Rows(first, first + sums.rows), slab);
  }
}

void KPConvGrad(const KPConvGeometry& g, Floats x, Floats weights, Floats d_y, Matrix<float> d_x,
                Matrix<float> d_weights, Device device) {
  const Groups entries = EntriesBySupport(g.neighbors, device);
  const uint32_t* hits = FindHits(g, device);
  const Quads features = InQuads(x, device), upstream = InQuads(d_y, device);
  const Quads factor = Factor(weights, g.kernel_points.rows, true, device);
  const int64_t quads = g.kernel_points.rows * upstream.cols, rows = SlabRows(x.rows, quads);
  // Without supports there is still one slab, an empty one, which zeroes the weights' gradient.
  for (int64_t first = 0; first == 0 || first < x.rows; first += rows) {
    Device slab = device;
    const Matrix<Quad> sums = AllocateQuads(std::min(rows, x.rows - first), quads, slab);
    slab.ForEach(sums.rows, quads, [=] JSENET_THREAD(int64_t row, int64_t place) {
      const int64_t support = first + row, k = place / upstream.cols, quad = place % upstream.cols;
      Quad sum{};
      for (int32_t entry : entries[support]) {
        if (!(hits[entry] >> k & 1)) continue;
        const int32_t query = entry / int32_t(g.neighbors.width());
        sum.Add(Influence(g, query, support, k), upstream[query][quad]);
      }
      sums[row][place] = sum;
    });
    Write(Multiply(sums, factor, slab), d_x.Rows(first, first + sums.rows), slab);

    const Product part = MultiplyTransposed(features.Rows(first, first + sums.rows), sums, slab);
    slab.ForEach(d_weights.rows, d_weights.cols, [=] JSENET_THREAD(int64_t row, int64_t c) {
      const float value = part(row % x.cols, row / x.cols * 4 * upstream.cols + c);
      d_weights[row][c] = first ? d_weights[row][c] + value : value;
    });
  }
}

}  // namespace jsenet
