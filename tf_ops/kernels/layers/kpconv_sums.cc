// The reference for kernels/gpu/kpconv.cu. With it, a CPU can test how a GPU runs KPConv.
#include "kernels/layers/influences.h"
#include "kernels/layers/layers.h"

namespace jsenet {
namespace {

constexpr int64_t kBlockRows = 128;

// A `sign` of -1 mirrors the kernel.
template <class Neighbors>
void Sums(const KPConvGeometry& g, Floats centres, Floats sources, const Neighbors& neighbors,
          float sign, Floats features, Matrix<float> sums, const ParallelFor& parallel) {
  std::fill_n(sums.data, sums.size(), 0.f);
  parallel(CeilDiv(centres.rows, kBlockRows), [&](int64_t block) {
    const int64_t begin = block * kBlockRows, end = std::min(centres.rows, begin + kBlockRows);
    const Pairs pairs(centres, sources, neighbors, begin, end);
    const Buffer<> memory(kBlockRows * PadToLanes(sums.cols));
    const Matrix<float> room{memory.data(), kBlockRows, PadToLanes(sums.cols)};
    const Buffer<int32_t> owners(kBlockRows);
    for (int64_t k = 0; k < g.kernel_points.rows; ++k) {
      const float* p = g.kernel_points[k];
      const float point[3] = {sign * p[0], sign * p[1], sign * p[2]};
      const Floats found = pairs.Sum(point, g.extent, features, room, owners.data());
      for (int64_t i = 0; i < found.rows; ++i) {
        const int64_t row = (begin + owners.data()[i]) * g.kernel_points.rows + k;
        std::copy_n(found[i], sums.cols, sums[row]);
      }
    }
  });
}

}  // namespace

void SumsAtQueries(const KPConvGeometry& g, Floats x, Matrix<float> sums,
                   const ParallelFor& parallel) {
  g.neighbors.Check();
  Sums(g, g.queries, g.supports, g.neighbors, 1, x, sums, parallel);
}

void SumsAtSupports(const KPConvGeometry& g, Floats d_y, Matrix<float> sums,
                    const ParallelFor& parallel) {
  Sums(g, g.supports, g.queries, TransposedTable(g.neighbors), -1, d_y, sums, parallel);
}

}  // namespace jsenet
