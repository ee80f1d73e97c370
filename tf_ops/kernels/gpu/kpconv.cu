// The sparse part of KPConv. Each entry of the table first gets a bit for each kernel point that
// reaches it. Then a thread sums four channels under one kernel point, and reads only the features
// that count. The products with the weights are TensorFlow's: see jsenet/ops/native.py.
#include <cmath>

#include "kernels/geometry/nearest.h"
#include "kernels/gpu/groups.h"
#include "kernels/gpu/kernels.h"
#include "kernels/gpu/quads.h"

namespace jsenet {
namespace {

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

// The rows of `sums` are (point, kernel point), and are not padded.
JSENET_SHARED void Write(Quad sum, Matrix<float> sums, int64_t row, int64_t quad) {
  for (int i = 0; i < 4 && 4 * quad + i < sums.cols; ++i) sums[row][4 * quad + i] = sum.at[i];
}

}  // namespace

void SumsAtQueries(const KPConvGeometry& g, Floats x, Matrix<float> sums, Device device) {
  const uint32_t* hits = FindHits(g, device);
  const Matrix<const Quad> features = InQuads(x, device);
  device.ForEach(sums.rows, features.cols, [=] JSENET_THREAD(int64_t row, int64_t quad) {
    const int64_t query = row / g.kernel_points.rows, k = row % g.kernel_points.rows;
    const int32_t width = g.neighbors.width();
    Quad sum{};
    for (int32_t column = 0; column < width; ++column) {
      if (!(hits[query * width + column] >> k & 1)) continue;
      const int32_t support = g.neighbors[query].first[column];
      sum.Add(Influence(g, query, support, k), features[support][quad]);
    }
    Write(sum, sums, row, quad);
  });
}

void SumsAtSupports(const KPConvGeometry& g, Floats d_y, Matrix<float> sums, Device device) {
  const Groups entries = EntriesBySupport(g.neighbors, device);
  const uint32_t* hits = FindHits(g, device);
  const Matrix<const Quad> upstream = InQuads(d_y, device);
  device.ForEach(sums.rows, upstream.cols, [=] JSENET_THREAD(int64_t row, int64_t quad) {
    const int64_t support = row / g.kernel_points.rows, k = row % g.kernel_points.rows;
    Quad sum{};
    for (int32_t entry : entries[support]) {
      if (!(hits[entry] >> k & 1)) continue;
      const int32_t query = entry / int32_t(g.neighbors.width());
      sum.Add(Influence(g, query, support, k), upstream[query][quad]);
    }
    Write(sum, sums, row, quad);
  });
}

}  // namespace jsenet
