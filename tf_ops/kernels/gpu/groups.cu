#include "kernels/gpu/groups.h"

namespace jsenet {

Sorted SortKeys(const uint64_t* keys, int64_t count, uint64_t highest, Device& device) {
  Require(count < std::numeric_limits<int32_t>::max(), "a GPU sorts under 2^31 items");
  uint64_t* sorted_keys = device.Allocate<uint64_t>(count);
  int32_t* sorted_items = device.Allocate<int32_t>(count);
  Device scratch = device;
  int32_t* items = scratch.Allocate<int32_t>(count);
  scratch.ForEach(count, 1, [=] JSENET_THREAD(int64_t i, int64_t) { items[i] = i; });
  scratch.Sort(keys, items, count, 64 - __builtin_clzll(highest | 1), sorted_keys, sorted_items);
  return {sorted_keys, sorted_items};
}

Groups GroupByKey(const uint64_t* keys, int64_t count, int64_t groups, Device& device) {
  const Sorted sorted = SortKeys(keys, count, groups, device);
  int32_t* starts = device.Allocate<int32_t>(groups + 1);
  device.ForEach(groups + 1, 1, [=] JSENET_THREAD(int64_t key, int64_t) {
    starts[key] = key ? CountUpTo(sorted.keys, count, uint64_t(key - 1)) : 0;
  });
  return {starts, sorted.items};
}

Groups EntriesBySupport(const Table& table, Device& device) {
  const int64_t entries = table.queries() * table.width();
  uint64_t* keys = device.Allocate<uint64_t>(entries);
  device.ForEach(table.queries(), table.width(), [=] JSENET_THREAD(int64_t query, int64_t column) {
    const int32_t support = table[query].first[column];
    keys[query * table.width() + column] = IsReal(table, support) ? support : table.supports();
  });
  return GroupByKey(keys, entries, table.supports(), device);
}

}  // namespace jsenet
