#include "kernels/geometry/cells.h"
#include "kernels/geometry/geometry.h"

namespace jsenet {

void GridSubsample(const Clouds& clouds, float grid_size,
                   const std::function<Matrix<float>(int64_t)>& allocate, int32_t* lengths,
                   int32_t* voxels, const ParallelFor& parallel) {
  std::vector<Cells> cells(clouds.count());
  parallel(clouds.count(),
           [&](int64_t i) { cells[i] = Cells(Lattice(grid_size, {clouds[i]}), clouds[i]); });

  std::vector<int64_t> first_voxel{0};
  for (int64_t i = 0; i < clouds.count(); ++i) {
    lengths[i] = cells[i].count();
    first_voxel.push_back(first_voxel.back() + lengths[i]);
  }
  const Matrix<float> barycentres = allocate(first_voxel.back());

  ForEachCellRange(cells, parallel, [&](int64_t cloud, int64_t begin, int64_t end) {
    const Cells& own = cells[cloud];
    const Floats points = clouds[cloud];
    for (int64_t cell = begin; cell < end; ++cell) {
      const int64_t voxel = first_voxel[cloud] + cell;
      double sum[3] = {};
      for (int32_t i = own.starts[cell]; i < own.starts[cell + 1]; ++i) {
        for (int axis = 0; axis < 3; ++axis) sum[axis] += points[own.order[i]][axis];
        voxels[clouds.start(cloud) + own.order[i]] = voxel;
      }
      const int32_t count = own.starts[cell + 1] - own.starts[cell];
      for (int axis = 0; axis < 3; ++axis) barycentres[voxel][axis] = sum[axis] / count;
    }
  });
}

}  // namespace jsenet
