#include "kernels/geometry/cells.h"
#include "kernels/geometry/geometry.h"

namespace jsenet {

void GridSubsample(const Clouds& clouds, float grid_size,
                   const std::function<Matrix<float>(int64_t)>& allocate, int32_t* lengths,
                   int32_t* voxels, const ParallelFor& parallel) {
  clouds.Check();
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
    for (int64_t cell = begin; cell < end; ++cell) {
      const int64_t voxel = first_voxel[cloud] + cell;
      const IndexRange rows{own.order.data() + own.starts[cell],
                            own.order.data() + own.starts[cell + 1]};
      for (int32_t row : rows) voxels[clouds.start(cloud) + row] = voxel;
      Barycentre(clouds[cloud], rows, barycentres[voxel]);
    }
  });
}

}  // namespace jsenet
