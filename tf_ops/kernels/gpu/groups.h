// Items sorted by a key. On a GPU it takes the place of scattered writes.
#pragma once

#include "kernels/gpu/device.h"
#include "kernels/layers/table.h"

namespace jsenet {

struct Sorted {
  const uint64_t* keys;
  const int32_t* items;  // Where each key was. They rise among equal keys.
};

// No key is above `highest`.
Sorted SortKeys(const uint64_t* keys, int64_t count, uint64_t highest, Device& device);

// For each key below some number, the items that have it, in rising order.
struct Groups {
  const int32_t *starts, *items;
  constexpr IndexRange operator[](int64_t key) const {
    return {items + starts[key], items + starts[key + 1]};
  }
};

// An item whose key equals `groups` is in none.
Groups GroupByKey(const uint64_t* keys, int64_t count, int64_t groups, Device& device);

constexpr bool IsReal(const Table& table, int32_t index) {
  return uint32_t(index) < uint32_t(table.supports());
}

// For each support, the entries that list it. Entry query * width + column is that of the table.
Groups EntriesBySupport(const Table& table, Device& device);

}  // namespace jsenet
