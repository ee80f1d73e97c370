// All that the GPU kernels know of CUDA. They are plain functions of a thread's index, with no
// shared memory and no atomics. So their results have a fixed order, and a C++ compiler can build
// the same files to run on the host, against check/on_host.cc.
#pragma once

#include <memory>
#include <vector>

#include "kernels/common.h"

#ifdef __CUDACC__
#define JSENET_THREAD __device__
#else
#define JSENET_THREAD
#endif

namespace jsenet {

// A stream, and scratch memory that lasts as long as the Device that allocated it. A function takes
// one by value to free its scratch when it returns, and by reference to return some. Only Download
// waits for the GPU, so the allocator has to reuse memory in the order of the stream.
class Device {
 public:
  using Allocator = std::function<std::shared_ptr<void>(int64_t bytes)>;

  Device(void* stream, Allocator allocator) : stream_(stream), allocator_(std::move(allocator)) {}

  template <class T>
  T* Allocate(int64_t count) {
    held_.push_back(allocator_(std::max<int64_t>(count * sizeof(T), 1)));
    return static_cast<T*>(held_.back().get());
  }

  template <class T>
  T* Upload(const std::vector<T>& values) {
    T* copy = Allocate<T>(values.size());
    if (!values.empty()) CopyToDevice(copy, values.data(), values.size() * sizeof(T));
    return copy;
  }

  template <class T>
  std::vector<T> Download(const T* values, int64_t count) const {
    std::vector<T> copy(count);
    if (count) CopyToHost(copy.data(), values, count * sizeof(T));
    return copy;
  }

  // Calls thread(row, col) for each place of a rectangle. Threads that run together share a row.
  template <class Thread>
  void ForEach(int64_t rows, int64_t cols, const Thread& thread) const;

  // A stable sort by the lowest `bits` of the keys.
  void Sort(const uint64_t* keys, const int32_t* values, int32_t count, int bits,
            uint64_t* sorted_keys, int32_t* sorted_values) const;
  // sums[i] = values[0] + ... + values[i]
  void RunningSum(const int32_t* values, int32_t count, int32_t* sums) const;

 private:
  void CopyToDevice(void* to, const void* from, int64_t bytes) const;
  void CopyToHost(void* to, const void* from, int64_t bytes) const;
  void CheckLaunch() const;
  void RunOnHost(int64_t count, const std::function<void(int64_t)>& thread) const;

  void* stream_;
  Allocator allocator_;
  std::vector<std::shared_ptr<void>> held_;
};

#ifdef __CUDACC__

constexpr int kBlockThreads = 128;

template <class Thread>
__global__ void __launch_bounds__(kBlockThreads)
    RunThreads(int64_t count, int64_t cols, Thread thread) {
  const int64_t step = int64_t(gridDim.x) * kBlockThreads;
  for (int64_t i = int64_t(blockIdx.x) * kBlockThreads + threadIdx.x; i < count; i += step) {
    thread(i / cols, i % cols);
  }
}

template <class Thread>
void Device::ForEach(int64_t rows, int64_t cols, const Thread& thread) const {
  if (!rows || !cols) return;  // An empty grid is an error.
  const unsigned blocks = std::min<int64_t>(CeilDiv(rows * cols, kBlockThreads), 1 << 24);
  RunThreads<<<blocks, kBlockThreads, 0, cudaStream_t(stream_)>>>(rows * cols, cols, thread);
  CheckLaunch();
}

#else

template <class Thread>
void Device::ForEach(int64_t rows, int64_t cols, const Thread& thread) const {
  RunOnHost(rows * cols, [&](int64_t i) { thread(i / cols, i % cols); });
}

#endif

}  // namespace jsenet
