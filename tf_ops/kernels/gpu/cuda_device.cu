#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "kernels/gpu/device.h"

namespace jsenet {
namespace {

void Check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

// CUB first says how much scratch it needs, and runs when it gets it.
template <class Run>
void WithScratch(Device device, const Run& run) {
  size_t bytes = 0;
  Check(run(nullptr, bytes));
  Check(run(device.Allocate<char>(bytes), bytes));
}

}  // namespace

void Device::Sort(const uint64_t* keys, const int32_t* values, int32_t count, int bits,
                  uint64_t* sorted_keys, int32_t* sorted_values) const {
  if (!count) return;
  WithScratch(*this, [&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, sorted_keys, values, sorted_values,
                                           count, 0, bits, cudaStream_t(stream_));
  });
}

void Device::RunningSum(const int32_t* values, int32_t count, int32_t* sums) const {
  if (!count) return;
  WithScratch(*this, [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, values, sums, count,
                                         cudaStream_t(stream_));
  });
}

// The call returns once pageable memory has been staged, so `from` need not outlive it.
void Device::CopyToDevice(void* to, const void* from, int64_t bytes) const {
  Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, cudaStream_t(stream_)));
}

void Device::CopyToHost(void* to, const void* from, int64_t bytes) const {
  Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, cudaStream_t(stream_)));
  Check(cudaStreamSynchronize(cudaStream_t(stream_)));
}

void Device::CheckLaunch() const { Check(cudaGetLastError()); }

}  // namespace jsenet
