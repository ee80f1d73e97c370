// One thread for each value of the result. Gradients gather over the transposed table.
#include <cmath>

#include "kernels/gpu/groups.h"
#include "kernels/gpu/kernels.h"

namespace jsenet {
namespace {

constexpr int32_t CountReal(const Table& table, int64_t query) {
  int32_t count = 0;
  for (int32_t support : table[query]) count += IsReal(table, support);
  return count;
}

}  // namespace

void NeighborMax(const Table& neighbors, Floats x, Matrix<float> y, Device device) {
  device.ForEach(y.rows, y.cols, [=] JSENET_THREAD(int64_t query, int64_t c) {
    float most = -INFINITY;
    bool any = false;
    for (int32_t support : neighbors[query]) {
      if (!IsReal(neighbors, support)) continue;
      most = most > x[support][c] ? most : x[support][c];
      any = true;
    }
    y[query][c] = any ? most : 0;
  });
}

void NeighborMaxGrad(const Table& neighbors, Floats x, Floats y, Floats d_y, Matrix<float> d_x,
                     Device device) {
  const Matrix<float> shares{device.Allocate<float>(y.size()), y.rows, y.cols};
  device.ForEach(y.rows, y.cols, [=] JSENET_THREAD(int64_t query, int64_t c) {
    int32_t ties = 0;
    for (int32_t support : neighbors[query]) {
      ties += IsReal(neighbors, support) && x[support][c] == y[query][c];
    }
    shares[query][c] = ties ? d_y[query][c] / ties : 0;
  });
  const Groups entries = EntriesBySupport(neighbors, device);
  device.ForEach(x.rows, x.cols, [=] JSENET_THREAD(int64_t support, int64_t c) {
    float sum = 0;
    for (int32_t entry : entries[support]) {
      const int32_t query = entry / int32_t(neighbors.width());
      if (x[support][c] == y[query][c]) sum += shares[query][c];
    }
    d_x[support][c] = sum;
  });
}

void NeighborMean(const Table& neighbors, Floats x, Matrix<float> y, Device device) {
  device.ForEach(y.rows, y.cols, [=] JSENET_THREAD(int64_t query, int64_t c) {
    float sum = 0;
    int32_t count = 0;
    for (int32_t support : neighbors[query]) {
      if (IsReal(neighbors, support)) sum += x[support][c], ++count;
    }
    y[query][c] = count ? sum / count : 0;
  });
}

void NeighborMeanGrad(const Table& neighbors, Floats d_y, Matrix<float> d_x, Device device) {
  float* shares = device.Allocate<float>(d_y.rows);
  device.ForEach(d_y.rows, 1, [=] JSENET_THREAD(int64_t query, int64_t) {
    shares[query] = 1.f / std::max(1, CountReal(neighbors, query));
  });
  const Groups entries = EntriesBySupport(neighbors, device);
  device.ForEach(d_x.rows, d_x.cols, [=] JSENET_THREAD(int64_t support, int64_t c) {
    float sum = 0;
    for (int32_t entry : entries[support]) {
      const int32_t query = entry / int32_t(neighbors.width());
      sum += shares[query] * d_y[query][c];
    }
    d_x[support][c] = sum;
  });
}

}  // namespace jsenet
