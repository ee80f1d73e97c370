// The points around one cell, laid out so that a vector of them is measured at once.
#pragma once

#include <limits>
#include <vector>

#include "kernels/geometry/cells.h"
#include "kernels/simd.h"

namespace jsenet {

class Candidates {
 public:
  // Takes the points of `cells` that lie in the runs.
  void Gather(const Cells& cells, Floats points, const std::array<Surroundings::Run, 9>& runs) {
    size_t total = kLanes;
    for (auto run : runs) total += cells.starts[run.end] - cells.starts[run.begin];
    if (rows_.size() < total) {
      for (auto* list : {&x_, &y_, &z_, &squares_}) list->resize(2 * total);
      for (auto* list : {&rows_, &hits_}) list->resize(2 * total);
    }
    int32_t count = 0;
    for (auto run : runs) {
      for (int32_t i = cells.starts[run.begin], end = cells.starts[run.end]; i < end; ++i) {
        const int32_t row = rows_[count] = cells.order[i];
        x_[count] = points[row][0];
        y_[count] = points[row][1];
        z_[count++] = points[row][2];
      }
    }
    Store(&x_[count], Broadcast(std::numeric_limits<float>::infinity()));
    count_ = count;
  }

  // Finds those closer than `radius` to `point` and returns how many there are.
  int32_t Search(const float* point, float radius) {
    const float px = point[0], py = point[1], pz = point[2], bound = radius * radius;
    int32_t* end = hits_.data();
    for (int32_t i = 0, count = count_; i < count; i += kLanes) {
      const Vec dx = Load(&x_[i]) - px, dy = Load(&y_[i]) - py, dz = Load(&z_[i]) - pz;
      const Vec square = dx * dx + dy * dy + dz * dz;
      Store(&squares_[i], square);
      end = AppendSetLanes(LanesBelow(square, bound), i, end);
    }
    return end - hits_.data();
  }

  // The row in its cloud, and the squared distance, of a point that the last search found.
  int32_t row(int32_t hit) const { return rows_[hits_[hit]]; }
  float square(int32_t hit) const { return squares_[hits_[hit]]; }

 private:
  int32_t count_ = 0;
  std::vector<float> x_, y_, z_, squares_;
  std::vector<int32_t> rows_, hits_;
};

}  // namespace jsenet
