// Eight floats at a time, on the vector extension of GCC and Clang, with shortcuts for AVX2.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace jsenet {

constexpr int kLanes = 8;
using Vec = float __attribute__((vector_size(4 * kLanes)));
using IntVec = int32_t __attribute__((vector_size(4 * kLanes)));

#define JSENET_INLINE inline __attribute__((always_inline))

constexpr int64_t PadToLanes(int64_t count) { return (count + kLanes - 1) / kLanes * kLanes; }

JSENET_INLINE Vec Broadcast(float value) { return value - Vec{}; }

JSENET_INLINE Vec Load(const float* from) {
  Vec value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

JSENET_INLINE void Store(float* to, Vec value) {
  // Unlike memcpy, a typed store lets the compiler keep pointers and sizes in registers.
  typedef Vec Unaligned __attribute__((aligned(4)));
  *reinterpret_cast<Unaligned*>(to) = value;
}

// Loads the first `count` lanes, or all if there are more. The others are zero.
JSENET_INLINE Vec Load(const float* from, int64_t count) {
  if (count >= kLanes) return Load(from);
#ifdef __AVX2__
  return _mm256_maskload_ps(from, __m256i(IntVec{0, 1, 2, 3, 4, 5, 6, 7} < int32_t(count)));
#else
  Vec value{};
  for (int lane = 0; lane < count; ++lane) value[lane] = from[lane];
  return value;
#endif
}

JSENET_INLINE void Store(float* to, Vec value, int64_t count) {
  if (count >= kLanes) return Store(to, value);
#ifdef __AVX2__
  _mm256_maskstore_ps(to, __m256i(IntVec{0, 1, 2, 3, 4, 5, 6, 7} < int32_t(count)), value);
#else
  for (int lane = 0; lane < count; ++lane) to[lane] = value[lane];
#endif
}

// Calls work(first, count) for each vector of a row of `size` floats.
template <class Work>
JSENET_INLINE void ForEachVec(int64_t size, const Work& work) {
  int64_t first = 0;
  for (; first + kLanes <= size; first += kLanes) work(first, kLanes);
  if (first < size) work(first, size - first);
}

// Calls work(first, count, Vecs) for pieces of such a row: four vectors while they last, then one.
// Vecs is a constant, so that the work can keep a piece in registers.
template <class Work>
JSENET_INLINE void ForEachVecGroup(int64_t size, const Work& work) {
  int64_t first = 0;
  for (; first + 4 * kLanes <= size; first += 4 * kLanes) {
    work(first, kLanes, std::integral_constant<int, 4>());
  }
  ForEachVec(size - first, [&](int64_t offset, int64_t count) {
    work(first + offset, count, std::integral_constant<int, 1>());
  });
}

// Swaps the rows and columns of a square of vectors.
JSENET_INLINE void Transpose(Vec (&rows)[kLanes]) {
  Vec a[kLanes];
#ifdef __AVX2__
  Vec b[kLanes];
  for (int i = 0; i < kLanes; i += 2) {
    a[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    a[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
  }
  for (int i = 0; i < 4; ++i) {
    const int from = i / 2 * 4 + i % 2;
    b[2 * i] = _mm256_shuffle_ps(a[from], a[from + 2], 0x44);
    b[2 * i + 1] = _mm256_shuffle_ps(a[from], a[from + 2], 0xee);
  }
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_permute2f128_ps(b[i], b[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(b[i], b[i + 4], 0x31);
  }
#else
  for (int i = 0; i < kLanes * kLanes; ++i)
    a[i / kLanes][i % kLanes] = rows[i % kLanes][i / kLanes];
  for (int i = 0; i < kLanes; ++i) rows[i] = a[i];
#endif
}

// Asks for a row that will be read soon.
JSENET_INLINE void Prefetch(const float* row, int64_t size) {
  for (int64_t first = 0; first < size; first += 16) __builtin_prefetch(row + first);
}

// One bit for each lane of a comparison's result.
JSENET_INLINE uint32_t Bits(IntVec mask) {
#ifdef __AVX2__
  return _mm256_movemask_ps(__m256(mask));
#else
  uint32_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= (mask[lane] & 1) << lane;
  return bits;
#endif
}

alignas(64) inline constexpr auto kSetLanes = [] {
  std::array<std::array<int32_t, kLanes>, 1 << kLanes> table{};
  for (int bits = 0; bits < 1 << kLanes; ++bits) {
    for (int lane = 0, count = 0; lane < kLanes; ++lane) {
      if (bits >> lane & 1) table[bits][count++] = lane;
    }
  }
  return table;
}();

// Appends first + lane for each set bit, without a branch, and returns the new end of the list.
// It writes a whole vector, so the list needs room for kLanes more.
JSENET_INLINE int32_t* AppendSetLanes(uint32_t bits, int32_t first, int32_t* end) {
  typedef IntVec Unaligned __attribute__((aligned(4)));
  *reinterpret_cast<Unaligned*>(end) =
      *reinterpret_cast<const Unaligned*>(kSetLanes[bits].data()) + first;
  return end + __builtin_popcount(bits);
}

// Memory that starts on a cache line and is not initialised.
template <class T = float>
class Buffer {
 public:
  explicit Buffer(int64_t size) : lines_(new Line[size * sizeof(T) / sizeof(Line) + 1]) {}
  T* data() const { return lines_[0].values; }

 private:
  struct alignas(64) Line {
    T values[64 / sizeof(T)];
  };
  std::unique_ptr<Line[]> lines_;
};

}  // namespace jsenet
