// A Device made of loops. It is as unkind as a GPU: threads run out of order, fresh memory holds
// rubbish, and under the address sanitizer the host cannot touch the device's memory.
#include <sanitizer/asan_interface.h>

#include <cstring>
#include <map>
#include <numeric>

#include "check/check.h"

namespace jsenet {
namespace {

std::map<void*, int64_t> allocations;

struct AsDevice {
  AsDevice() {
    for (const auto& [memory, bytes] : allocations) ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
  }
  ~AsDevice() {
    for (const auto& [memory, bytes] : allocations) ASAN_POISON_MEMORY_REGION(memory, bytes);
  }
};

}  // namespace

const bool kIsGpu = false;
std::string DeviceName() { return "the host"; }
void WaitForDevice() {}

std::shared_ptr<void> AllocateOnDevice(int64_t bytes) {
  void* memory = std::memset(operator new(bytes), 0xff, bytes);
  allocations[memory] = bytes;
  ASAN_POISON_MEMORY_REGION(memory, bytes);
  return {memory, [](void* memory) {
            allocations.erase(memory);
            operator delete(memory);
          }};
}

void Device::RunOnHost(int64_t count, const std::function<void(int64_t)>& thread) const {
  const AsDevice access;
  for (int64_t i = count - 1; i >= 0; i -= 2) thread(i);
  for (int64_t i = count % 2; i < count; i += 2) thread(i);
}

void Device::Sort(const uint64_t* keys, const int32_t* values, int32_t count, int bits,
                  uint64_t* sorted_keys, int32_t* sorted_values) const {
  const AsDevice access;
  std::vector<int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [=](int32_t a, int32_t b) {
    return keys[a] << (64 - bits) < keys[b] << (64 - bits);
  });
  for (int32_t i = 0; i < count; ++i) {
    sorted_keys[i] = keys[order[i]];
    sorted_values[i] = values[order[i]];
  }
}

void Device::RunningSum(const int32_t* values, int32_t count, int32_t* sums) const {
  const AsDevice access;
  std::partial_sum(values, values + count, sums);
}

void Device::CopyToDevice(void* to, const void* from, int64_t bytes) const {
  const AsDevice access;
  std::memcpy(to, from, bytes);
}

void Device::CopyToHost(void* to, const void* from, int64_t bytes) const {
  CopyToDevice(to, from, bytes);
}

}  // namespace jsenet
