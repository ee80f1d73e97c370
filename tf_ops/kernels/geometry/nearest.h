// The nearest few of the supports that one query meets, on a CPU or in a GPU thread.
#pragma once

#include <cstring>

#include "kernels/common.h"

namespace jsenet {

// Rounded after each operation, on every device, so that ties are the same ones.
JSENET_SHARED inline float SquaredDistance(const float* query, const float* support) {
  const float dx = support[0] - query[0], dy = support[1] - query[1], dz = support[2] - query[2];
#ifdef __CUDA_ARCH__
  return __fmul_rn(dx, dx) + __fmul_rn(dy, dy) + __fmul_rn(dz, dz);  // nvcc never fuses these.
#else
  return dx * dx + dy * dy + dz * dz;
#endif
}

// Orders supports by distance and then by row: a float that is not negative sorts as its bits do.
JSENET_SHARED inline uint64_t Rank(float square, int32_t row) {
  uint32_t bits;
  memcpy(&bits, &square, sizeof bits);
  return uint64_t(bits) << 32 | uint32_t(row);
}

// A sorted list of at most `limit` ranks. They lie `stride` apart in the caller's memory.
class Nearest {
 public:
  constexpr Nearest(uint64_t* ranks, int64_t stride, int64_t limit)
      : ranks_(ranks), stride_(stride), limit_(limit) {}

  constexpr bool Takes(uint64_t rank) const { return rank < bound_; }

  constexpr void Offer(uint64_t rank) {
    if (!Takes(rank)) return;
    count_ += count_ < limit_;
    int64_t place = count_ - 1;
    for (; place > 0 && At(place - 1) > rank; --place) At(place) = At(place - 1);
    At(place) = rank;
    if (count_ == limit_) bound_ = At(count_ - 1);
  }

  constexpr void Write(int32_t* rows, int32_t padding) const {
    for (int64_t i = 0; i < limit_; ++i) rows[i] = i < count_ ? uint32_t(At(i)) : padding;
  }

 private:
  constexpr uint64_t& At(int64_t place) const { return ranks_[place * stride_]; }

  uint64_t* ranks_;
  int64_t stride_, limit_, count_ = 0;
  uint64_t bound_ = ~uint64_t(0);
};

}  // namespace jsenet
