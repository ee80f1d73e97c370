// Points are sorted by the CPU kernel's own keys, and a voxel's first thread sums it in that order.
#include "kernels/geometry/cells.h"
#include "kernels/gpu/groups.h"
#include "kernels/gpu/kernels.h"

namespace jsenet {
namespace {

// Threads find the boxes of short runs of points, and the host joins those of each cloud.
std::vector<Lattice> FindLattices(const Clouds& clouds, float grid_size, Device device) {
  constexpr int64_t kRun = 64;
  std::vector<int64_t> run_starts;
  std::vector<int32_t> corner_counts;
  for (int64_t cloud = 0; cloud < clouds.count(); ++cloud) {
    for (int64_t at = clouds.start(cloud); at < clouds.start(cloud + 1); at += kRun) {
      run_starts.push_back(at);
    }
    corner_counts.push_back(2 * CeilDiv(clouds[cloud].rows, kRun));
  }
  const int64_t runs = run_starts.size();
  run_starts.push_back(clouds.total_points());
  const int64_t* starts = device.Upload(run_starts);
  const Matrix<float> corners{device.Allocate<float>(6 * runs), 2 * runs, 3};
  const Floats points = clouds.points();
  device.ForEach(runs, 3, [=] JSENET_THREAD(int64_t run, int64_t axis) {
    float low = points[starts[run]][axis], high = low;
    for (int64_t i = starts[run]; i < starts[run + 1]; ++i) {
      const float value = points[i][axis];
      if (value < low || value != value) low = value;  // NaN stays, for the host to see.
      if (value > high) high = value;
    }
    corners[2 * run][axis] = low;
    corners[2 * run + 1][axis] = high;
  });

  const std::vector<float> copy = device.Download(corners.data, corners.size());
  const Clouds boxes({copy.data(), corners.rows, 3}, {corner_counts.data(), 1, clouds.count()});
  boxes.Check();
  std::vector<Lattice> lattices;
  for (int64_t i = 0; i < boxes.count(); ++i) lattices.push_back(Lattice(grid_size, {boxes[i]}));
  return lattices;
}

// Each cloud's keys follow those of the one before, so a cloud keeps its range of rows.
Sorted SortByVoxel(const Clouds& clouds, float grid_size, const int64_t* starts, Device& device) {
  const std::vector<Lattice> all = FindLattices(clouds, grid_size, device);
  std::vector<uint64_t> sums{0};
  for (const Lattice& lattice : all) {
    sums.push_back(sums.back() + lattice.size());
    Require(sums.back() < uint64_t(1) << 63, "points span too many cells of this size");
  }
  const Lattice* lattices = device.Upload(all);
  const uint64_t* first_keys = device.Upload(sums);
  const Floats points = clouds.points();
  const int64_t count = clouds.count();
  uint64_t* keys = device.Allocate<uint64_t>(points.rows);
  device.ForEach(points.rows, 1, [=] JSENET_THREAD(int64_t i, int64_t) {
    const int64_t cloud = CountUpTo(starts, count, i) - 1;
    keys[i] = first_keys[cloud] + lattices[cloud].Key(points[i]);
  });
  return SortKeys(keys, points.rows, sums.back(), device);
}

}  // namespace

void GridSubsample(const Clouds& clouds, float grid_size,
                   const std::function<Matrix<float>(int64_t)>& allocate, int32_t* lengths,
                   int32_t* voxels, Device device) {
  const Floats points = clouds.points();
  const int64_t* starts = device.Upload(clouds.starts());
  const Sorted sorted = SortByVoxel(clouds, grid_size, starts, device);

  int32_t* is_first = device.Allocate<int32_t>(points.rows);
  int32_t* voxels_so_far = device.Allocate<int32_t>(points.rows);
  device.ForEach(points.rows, 1, [=] JSENET_THREAD(int64_t i, int64_t) {
    is_first[i] = i == 0 || sorted.keys[i] != sorted.keys[i - 1];
  });
  device.RunningSum(is_first, points.rows, voxels_so_far);
  int32_t* voxel_starts = device.Allocate<int32_t>(clouds.count() + 1);
  device.ForEach(clouds.count() + 1, 1, [=] JSENET_THREAD(int64_t cloud, int64_t) {
    voxel_starts[cloud] = starts[cloud] ? voxels_so_far[starts[cloud] - 1] : 0;
  });

  const std::vector<int32_t> bounds = device.Download(voxel_starts, clouds.count() + 1);
  for (int64_t i = 0; i < clouds.count(); ++i) lengths[i] = bounds[i + 1] - bounds[i];
  const Matrix<float> barycentres = allocate(bounds.back());
  device.ForEach(points.rows, 1, [=] JSENET_THREAD(int64_t i, int64_t) {
    const int32_t voxel = voxels[sorted.items[i]] = voxels_so_far[i] - 1;
    if (!is_first[i]) return;
    int64_t end = i + 1;
    while (end < points.rows && !is_first[end]) ++end;
    Barycentre(points, {sorted.items + i, sorted.items + end}, barycentres[voxel]);
  });
}

}  // namespace jsenet
