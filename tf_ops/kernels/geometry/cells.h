// Points sorted into cubic cells. Only occupied cells take memory.
#pragma once

#include <array>
#include <cmath>
#include <initializer_list>
#include <vector>

#include "kernels/common.h"

namespace jsenet {

// Cells for a search are a little wider than its radius, so that rounding cannot hide a neighbour.
constexpr double kSearchMargin = 1.001;

// Numbers the cells of a box in x, y, z order. The box holds the given points and a cell more on
// every side, so that the key of an adjacent cell is a fixed step away.
class Lattice {
 public:
  Lattice(double cell_size, std::initializer_list<Floats> clouds);

  JSENET_SHARED int64_t Key(const float* point) const { return KeyAndLowestCorner(point)[0]; }
  // With it, the lowest key among the 2 x 2 x 2 cells that are nearest to the point.
  JSENET_SHARED std::array<int64_t, 2> KeyAndLowestCorner(const float* point) const {
    std::array<int64_t, 2> keys{};
    for (int axis = 0; axis < 3; ++axis) {
      const double place = point[axis] / cell_size_, cell = std::floor(place);
      const int64_t index = int64_t(cell - first_[axis]) + 1;
      keys[0] = keys[0] * extent_[axis] + index;
      keys[1] = keys[1] * extent_[axis] + index - (place - cell < 0.5);
    }
    return keys;
  }
  int64_t size() const { return extent_[0] * extent_[1] * extent_[2]; }
  int64_t Step(int dx, int dy) const { return (dx * extent_[1] + dy) * extent_[2]; }

 private:
  double cell_size_;
  std::array<double, 3> first_{};
  std::array<int64_t, 3> extent_{};
};

// The mean of some rows of `points`, summed in their order.
constexpr void Barycentre(Floats points, IndexRange rows, float* barycentre) {
  double sum[3] = {};
  for (int32_t row : rows) {
    for (int axis = 0; axis < 3; ++axis) sum[axis] += points[row][axis];
  }
  for (int axis = 0; axis < 3; ++axis) barycentre[axis] = sum[axis] / rows.size();
}

// The occupied cells of one cloud, by rising key.
struct Cells {
  Cells() = default;
  Cells(const Lattice& lattice, Floats points);

  int64_t count() const { return starts.size() - 1; }

  std::vector<int64_t> keys;    // One per cell, then one above all others.
  std::vector<int32_t> starts;  // Cell c holds order[starts[c]] to order[starts[c + 1] - 1].
  std::vector<int32_t> order;   // Rows of the points, rising within a cell.
  std::array<int64_t, 9> column_steps{};  // From a key to those of the columns around it.
};

// Finds the 27 cells around each of a rising sequence of keys. They form nine runs along z.
class Surroundings {
 public:
  struct Run {
    int32_t begin, end;  // Indices of cells.
  };

  Surroundings(const Cells& cells, int64_t first_key);
  const std::array<Run, 9>& Around(int64_t key);

 private:
  const Cells& cells_;
  std::array<Run, 9> runs_;
};

// Calls work(cloud, begin, end) on pieces of each cloud's cells.
void ForEachCellRange(const std::vector<Cells>& clouds, const ParallelFor& parallel,
                      const std::function<void(int64_t, int64_t, int64_t)>& work);

}  // namespace jsenet
