// The vocabulary of the kernels: array views, threads and input checks. No TensorFlow here.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

// Marks what both a CPU and a GPU thread can call. So can both whatever is constexpr.
#ifdef __CUDACC__
#define JSENET_SHARED __host__ __device__
#else
#define JSENET_SHARED
#endif

namespace jsenet {

// A row-major view of memory that someone else owns.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t cols = 0;

  constexpr T* operator[](int64_t row) const { return data + row * cols; }
  constexpr int64_t size() const { return rows * cols; }
  constexpr Matrix Rows(int64_t begin, int64_t end) const {
    return {data + begin * cols, end - begin, cols};
  }
  constexpr operator Matrix<const T>() const { return {data, rows, cols}; }
};

using Floats = Matrix<const float>;

struct IndexRange {
  const int32_t *first, *last;
  constexpr const int32_t* begin() const { return first; }
  constexpr const int32_t* end() const { return last; }
  constexpr int64_t size() const { return last - first; }
};

// Calls work(0) ... work(tasks - 1) on any threads, in any order, and returns when all are done.
// Kernels cut their work by its size alone, so results do not depend on the number of threads.
using ParallelFor = std::function<void(int64_t tasks, const std::function<void(int64_t)>& work)>;

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// How many of the `count` rising values are at most `value`.
template <class T>
constexpr int64_t CountUpTo(const T* rising, int64_t count, T value) {
  int64_t low = 0;
  for (int64_t high = count; low < high;) {
    const int64_t middle = (low + high) / 2;
    if (rising[middle] <= value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// The size, a multiple of `step`, of the fewest equal pieces of `count` with about `most` in each.
inline int64_t EvenPiece(int64_t count, int64_t most, int64_t step) {
  const int64_t pieces = std::max<int64_t>(1, CeilDiv(count, most));
  return std::max<int64_t>(1, CeilDiv(CeilDiv(count, pieces), step)) * step;
}

// Calls work(begin, end) on pieces of [0, count) that hold at most `piece` items.
template <class Work>
void ForEachPiece(const ParallelFor& parallel, int64_t count, int64_t piece, const Work& work) {
  parallel(CeilDiv(count, piece),
           [&](int64_t i) { work(i * piece, std::min(count, (i + 1) * piece)); });
}

// A large array is fresh memory from the system, where faults on small pages can cost more than
// the arithmetic. NumPy asks for the same.
inline void PreferHugePages(void* data, size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = 2 << 20;
  if (bytes >= 2 * kHugePage && std::align(kHugePage, kHugePage, data, bytes)) {
    madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

inline void Require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace jsenet
