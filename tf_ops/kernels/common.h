// The vocabulary of the kernels: array views, threads and input checks. No TensorFlow here.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>

namespace jsenet {

// A row-major view of memory that someone else owns.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t cols = 0;

  T* operator[](int64_t row) const { return data + row * cols; }
  int64_t size() const { return rows * cols; }
  Matrix Rows(int64_t begin, int64_t end) const { return {data + begin * cols, end - begin, cols}; }
  operator Matrix<const T>() const { return {data, rows, cols}; }
};

using Floats = Matrix<const float>;

// Calls work(0) ... work(tasks - 1) on any threads, in any order, and returns when all are done.
// Kernels cut their work by its size alone, so results do not depend on the number of threads.
using ParallelFor = std::function<void(int64_t tasks, const std::function<void(int64_t)>& work)>;

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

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

inline void Require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace jsenet
