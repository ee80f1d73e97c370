// One thread for each query, which keeps its nearest supports in a column of scratch.
#include "kernels/geometry/cells.h"
#include "kernels/geometry/nearest.h"
#include "kernels/gpu/groups.h"
#include "kernels/gpu/kernels.h"

namespace jsenet {
namespace {

// Clouds as a thread sees them.
struct Stacked {
  Stacked(const Clouds& clouds, Device& device)
      : points(clouds.points()), starts(device.Upload(clouds.starts())), count(clouds.count()) {}

  constexpr int64_t CloudOf(int64_t row) const { return CountUpTo(starts, count, row) - 1; }

  Floats points;
  const int64_t* starts;
  int64_t count;
};

// Cells hashed into buckets. Unlike a Lattice it needs no bounds, for which the host would wait.
// The steps are 9, 3 and 1 modulo 32, so the 27 cells around a point never share a bucket.
struct Buckets {
  static constexpr uint64_t kCloudStep = 0x9e3779b97f4a7c15, kXStep = 0x85ebca69,
                            kYStep = 0xc2b2ae23;
  static_assert(kXStep % 32 == 9 && kYStep % 32 == 3);

  JSENET_SHARED uint64_t Cell(float coordinate) const {
    return int64_t(fmax(-0x1p62, fmin(0x1p62, floor(coordinate / cell_size))));
  }
  JSENET_SHARED uint64_t Hash(int64_t cloud, const float* p) const {
    return cloud * kCloudStep + Cell(p[0]) * kXStep + Cell(p[1]) * kYStep + Cell(p[2]);
  }
  // The bucket of cell 0 to 26 around a hash; 13 is its own.
  constexpr uint64_t Around(uint64_t hash, int cell) const {
    return (hash + (cell / 9 - 1) * kXStep + (cell / 3 % 3 - 1) * kYStep + cell % 3 - 1) &
           (count - 1);
  }

  double cell_size;
  int64_t count;  // A power of two, at least 32.
};

}  // namespace

void RadiusNeighbors(const Clouds& query_clouds, const Clouds& support_clouds, float radius,
                     Matrix<int32_t> table, Device device) {
  RequirePaired(query_clouds, support_clouds);
  const Stacked queries(query_clouds, device), supports(support_clouds, device);
  const int64_t total = supports.points.rows;
  Buckets buckets{radius * kSearchMargin, 32};
  while (buckets.count < 2 * total) buckets.count *= 2;
  uint64_t* keys = device.Allocate<uint64_t>(total);
  device.ForEach(total, 1, [=] JSENET_THREAD(int64_t i, int64_t) {
    keys[i] = buckets.Around(buckets.Hash(supports.CloudOf(i), supports.points[i]), 13);
  });
  const Groups groups = GroupByKey(keys, total, buckets.count, device);

  uint64_t* ranks = device.Allocate<uint64_t>(table.size());
  device.ForEach(table.rows, 1, [=] JSENET_THREAD(int64_t i, int64_t) {
    const float query[] = {queries.points[i][0], queries.points[i][1], queries.points[i][2]};
    const int64_t cloud = queries.CloudOf(i);
    const int32_t begin = supports.starts[cloud], end = supports.starts[cloud + 1];
    const uint64_t hash = buckets.Hash(cloud, query);
    Nearest nearest(ranks + i, table.rows, table.cols);
    for (int cell = 0; cell < 27; ++cell) {
      for (int32_t row : groups[buckets.Around(hash, cell)]) {
        const float square = SquaredDistance(query, supports.points[row]);
        if (square < radius * radius && begin <= row && row < end) nearest.Offer(Rank(square, row));
      }
    }
    nearest.Write(table[i], total);
  });
}

void Knn(const Clouds& query_clouds, const Clouds& support_clouds, Matrix<int32_t> table,
         Device device) {
  RequirePaired(query_clouds, support_clouds);
  const Stacked queries(query_clouds, device), supports(support_clouds, device);
  uint64_t* ranks = device.Allocate<uint64_t>(table.size());
  device.ForEach(table.rows, 1, [=] JSENET_THREAD(int64_t i, int64_t) {
    const float query[] = {queries.points[i][0], queries.points[i][1], queries.points[i][2]};
    const int64_t cloud = queries.CloudOf(i);
    Nearest nearest(ranks + i, table.rows, table.cols);
    for (int32_t row = supports.starts[cloud], end = supports.starts[cloud + 1]; row < end; ++row) {
      const float square = SquaredDistance(query, supports.points[row]);
      if (square == square) nearest.Offer(Rank(square, row));
    }
    nearest.Write(table[i], supports.points.rows);
  });
}

}  // namespace jsenet
