// The sparse part of KPConv: which neighbours lie under a kernel point, and their weighted sum.
//
// Each loop runs over a whole block of centres, and none branches on the data. Loops over one
// centre's few neighbours would spend most of their time on mispredicted exits.
#pragma once

#include <cmath>
#include <limits>

#include "kernels/layers/table.h"
#include "kernels/simd.h"

namespace jsenet {

// The (centre, neighbour) pairs of a block of centres, in the order of the centres.
class Pairs {
 public:
  template <class Neighbors>
  Pairs(Floats centres, Floats sources, const Neighbors& neighbors, int64_t begin, int64_t end)
      : room_(PadToLanes(neighbors[end - 1].last - neighbors[begin].first) + kLanes),
        floats_(5 * room_),
        ints_(6 * room_) {
    int64_t count = 0;
    for (int64_t centre = begin; centre < end; ++centre) {
      for (int32_t source : neighbors[centre]) {
        sources_[count] = source;
        owners_[count] = centre - begin;
        count += source != sources.rows;
      }
    }
    const Floats own = centres.Rows(begin, end);
    for (int64_t i = 0; i < count; ++i) {
      const float *to = sources[sources_[i]], *from = own[owners_[i]];
      x_[i] = to[0] - from[0];
      y_[i] = to[1] - from[1];
      z_[i] = to[2] - from[2];
    }
    for (float* axis : {x_, y_, z_}) Store(axis + count, Broadcast(kInfinity));
    count_ = count;
  }

  // Sums the features under one kernel point. Each centre that has any gets the next row of `sums`,
  // whose rows are padded to whole vectors, and its place in the block goes to `owners`.
  // Returns the rows that were filled.
  Floats Sum(const float* kernel_point, float extent, Floats features, Matrix<float> sums,
             int32_t* owners) const {
    const int64_t hits = FindHits(kernel_point, extent);
    int32_t row = -1, previous = -1;
    for (int64_t i = 0; i < hits; ++i) {
      const int32_t owner = owners_[hits_[i]];
      continues_[i] = -(owner == previous);
      rows_[i] = row += owner != previous;
      previous = owner;
      influences_[i] = squares_[hits_[i]];
    }
    for (int64_t i = 0; i < hits; ++i) influences_[i] = 1 - std::sqrt(influences_[i]) / extent;
    for (int64_t i = 0; i < hits; ++i) {
      owners[rows_[i]] = owners_[hits_[i]];
      hits_[i] = sources_[hits_[i]];
    }

    // The running sum is stored after every hit, so the last store to a row leaves its total.
    ForEachVecGroup(features.cols, [&](int64_t c, int64_t n, auto vecs) {
      Vec sum[vecs] = {};
      for (int64_t i = 0; i < hits; ++i) {
        const float *from = features[hits_[i]] + c, influence = influences_[i];
        float* to = sums[rows_[i]] + c;
        for (int v = 0; v < vecs; ++v) {
          const Vec kept = Vec(IntVec(sum[v]) & continues_[i]);
          sum[v] = kept + influence * Load(from + v * kLanes, vecs > 1 ? kLanes : n);
        }
        for (int v = 0; v < vecs; ++v) Store(to + v * kLanes, sum[v]);
      }
    });
    return sums.Rows(0, row + 1);
  }

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  // Lists the pairs whose offset is closer than the extent to the kernel point.
  int64_t FindHits(const float* kernel_point, float extent) const {
    const float x = kernel_point[0], y = kernel_point[1], z = kernel_point[2];
    const float bound = extent * extent;
    const int64_t vecs = CeilDiv(count_, kLanes);
    for (int64_t v = 0; v < vecs; ++v) {
      const int64_t i = v * kLanes;
      const Vec dx = Load(x_ + i) - x, dy = Load(y_ + i) - y, dz = Load(z_ + i) - z;
      const Vec square = dx * dx + dy * dy + dz * dz;
      Store(squares_ + i, square);
      near_[v] = LanesBelow(square, bound);
    }
    int32_t* end = hits_;
    for (int64_t v = 0; v < vecs; ++v) end = AppendSetLanes(near_[v], v * kLanes, end);
    return end - hits_;
  }

  const int64_t room_;
  int64_t count_;
  Buffer<float> floats_;
  Buffer<int32_t> ints_;

  // For each pair: its offset, its source and its centre within the block.
  float *const x_ = floats_.data(), *const y_ = x_ + room_, *const z_ = y_ + room_;
  int32_t *const sources_ = ints_.data(), *const owners_ = sources_ + room_;

  // Scratch for one kernel point: first for each pair, then for each hit.
  float *const squares_ = z_ + room_, *const influences_ = squares_ + room_;
  int32_t *const near_ = owners_ + room_, *const hits_ = near_ + room_;
  int32_t *const rows_ = hits_ + room_, *const continues_ = rows_ + room_;
};

}  // namespace jsenet
