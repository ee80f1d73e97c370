// A vector of floats at a time, on the vector extension of GCC and Clang, with shortcuts for AVX2
// and AVX-512. It is as wide as the processor's. -DJSENET_LANES=8 or 16 chooses, for the tests.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#ifndef JSENET_LANES
#ifdef __AVX512F__
#define JSENET_LANES 16
#else
#define JSENET_LANES 8
#endif
#endif

#if JSENET_LANES == 16 && defined(__AVX512F__)
#define JSENET_AVX512
#include <immintrin.h>
#elif JSENET_LANES == 8 && defined(__AVX2__)
#define JSENET_AVX2
#include <immintrin.h>
#endif

namespace jsenet {

constexpr int kLanes = JSENET_LANES;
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

constexpr uint32_t FirstLanes(int64_t count) { return count > 0 ? (1u << count) - 1 : 0; }

// Loads the first `count` lanes, or all if there are more. The others are zero.
JSENET_INLINE Vec Load(const float* from, int64_t count) {
  if (count >= kLanes) return Load(from);
#if defined(JSENET_AVX512)
  return _mm512_maskz_loadu_ps(FirstLanes(count), from);
#elif defined(JSENET_AVX2)
  return _mm256_maskload_ps(from, __m256i(IntVec{0, 1, 2, 3, 4, 5, 6, 7} < int32_t(count)));
#else
  Vec value{};
  for (int lane = 0; lane < count; ++lane) value[lane] = from[lane];
  return value;
#endif
}

JSENET_INLINE void Store(float* to, Vec value, int64_t count) {
  if (count >= kLanes) return Store(to, value);
#if defined(JSENET_AVX512)
  _mm512_mask_storeu_ps(to, FirstLanes(count), value);
#elif defined(JSENET_AVX2)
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

// Calls work(first, count, Vecs) for pieces of such a row: four vectors while they last, then two,
// then one. Vecs is a constant, so that the work can keep a piece in registers.
template <class Work>
JSENET_INLINE void ForEachVecGroup(int64_t size, const Work& work) {
  int64_t first = 0;
  for (; first + 4 * kLanes <= size; first += 4 * kLanes) {
    work(first, kLanes, std::integral_constant<int, 4>());
  }
  if (first + 2 * kLanes <= size) {
    work(first, kLanes, std::integral_constant<int, 2>());
    first += 2 * kLanes;
  }
  ForEachVec(size - first, [&](int64_t offset, int64_t count) {
    work(first + offset, count, std::integral_constant<int, 1>());
  });
}

// The lanes of `a` and `b` in turns, from the lane `First` of each on.
template <int First, size_t... Lane>
JSENET_INLINE Vec Interleave(Vec a, Vec b, std::index_sequence<Lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * kLanes)...);
#else
  return __builtin_shuffle(a, b, IntVec{(First + Lane / 2 + Lane % 2 * kLanes)...});
#endif
}

// Swaps the rows and columns of a square of vectors.
JSENET_INLINE void Transpose(Vec (&rows)[kLanes]) {
  Vec a[kLanes];
#ifdef JSENET_AVX2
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
  // Each round moves one bit of a lane's index into that of its row.
  constexpr int kHalf = kLanes / 2;
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < kHalf; ++i) {
      a[2 * i] = Interleave<0>(rows[i], rows[i + kHalf], std::make_index_sequence<kLanes>());
      a[2 * i + 1] =
          Interleave<kHalf>(rows[i], rows[i + kHalf], std::make_index_sequence<kLanes>());
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = a[i];
  }
#endif
}

// Asks for a row that will be read soon.
JSENET_INLINE void Prefetch(const float* row, int64_t size) {
  for (int64_t first = 0; first < size; first += 16) __builtin_prefetch(row + first);
}

// One bit for each lane that is below the bound.
JSENET_INLINE uint32_t LanesBelow(Vec values, float bound) {
#if defined(JSENET_AVX512)
  return _mm512_cmp_ps_mask(values, Broadcast(bound), _CMP_LT_OQ);
#elif defined(JSENET_AVX2)
  return _mm256_movemask_ps(__m256(values < bound));
#else
  uint32_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= (values[lane] < bound) << lane;
  return bits;
#endif
}

// For each byte, the positions of its set bits.
alignas(64) inline constexpr auto kSetBits = [] {
  std::array<std::array<int32_t, 8>, 256> table{};
  for (int bits = 0; bits < 256; ++bits) {
    for (int bit = 0, count = 0; bit < 8; ++bit) {
      if (bits >> bit & 1) table[bits][count++] = bit;
    }
  }
  return table;
}();

// Appends first + lane for each set bit, without a branch, and returns the new end of the list.
// It writes a whole vector, so the list needs room for kLanes more.
JSENET_INLINE int32_t* AppendSetLanes(uint32_t bits, int32_t first, int32_t* end) {
#ifdef JSENET_AVX512
  const IntVec lanes = IntVec{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + first;
  // Compressing straight into memory is many times slower on AMD's processors.
  _mm512_storeu_si512(end, _mm512_mask_compress_epi32(__m512i(lanes), bits, __m512i(lanes)));
  return end + __builtin_popcount(bits);
#else
  typedef int32_t Eight __attribute__((vector_size(32), aligned(4)));
  for (int lane = 0; lane < kLanes; lane += 8) {
    const uint8_t byte = bits >> lane;
    *reinterpret_cast<Eight*>(end) =
        *reinterpret_cast<const Eight*>(kSetBits[byte].data()) + (first + lane);
    end += __builtin_popcount(byte);
  }
  return end;
#endif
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
