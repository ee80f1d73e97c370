#include "check/check.h"

namespace jsenet {
namespace {

void Check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

}  // namespace

const bool kIsGpu = true;

std::string DeviceName() {
  cudaDeviceProp properties;
  Check(cudaGetDeviceProperties(&properties, 0));
  return properties.name;
}

// Like TensorFlow's allocator, this pool keeps what is freed and reuses it in the stream's order.
std::shared_ptr<void> AllocateOnDevice(int64_t bytes) {
  static const cudaMemPool_t pool = [] {
    cudaMemPool_t pool;
    uint64_t everything = UINT64_MAX;
    Check(cudaDeviceGetDefaultMemPool(&pool, 0));
    Check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything));
    return pool;
  }();
  void* memory;
  Check(cudaMallocFromPoolAsync(&memory, bytes, pool, nullptr));
  return {memory, [](void* memory) { cudaFreeAsync(memory, nullptr); }};
}

void WaitForDevice() { Check(cudaDeviceSynchronize()); }

}  // namespace jsenet
