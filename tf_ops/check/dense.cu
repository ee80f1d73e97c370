// One kernel for each op of the stock formulation, forward and backward.
#include <cmath>

#include "check/check.h"
#include "kernels/gpu/groups.h"
#include "kernels/gpu/quads.h"

namespace jsenet {
namespace {

// A new tensor of value(row, col).
template <class Value>
Floats Make(int64_t rows, int64_t cols, Device& device, Value value) {
  const Matrix<float> made{device.Allocate<float>(rows * cols), rows, cols};
  device.ForEach(rows, cols, [=] JSENET_THREAD(int64_t i, int64_t c) { made[i][c] = value(i, c); });
  return made;
}

// A row for each entry of the table.
Floats Gather(Table table, Floats x, float padding, Device& device) {
  const int64_t width = table.width();
  return Make(table.queries() * width, x.cols, device, [=] JSENET_THREAD(int64_t e, int64_t c) {
    const int32_t support = table[e / width].first[e % width];
    return IsReal(table, support) ? x[support][c] : padding;
  });
}

void GatherGrad(Table table, Floats d_gathered, Matrix<float> d_x, Device device) {
  const Groups entries = EntriesBySupport(table, device);
  device.ForEach(d_x.rows, d_x.cols, [=] JSENET_THREAD(int64_t support, int64_t c) {
    float sum = 0;
    for (int32_t entry : entries[support]) sum += d_gathered[entry][c];
    d_x[support][c] = sum;
  });
}

}  // namespace

void Copy(Floats from, Matrix<float> to, Device device) {
  const Quad* source = InQuads(from, device).data;
  Quad* target = reinterpret_cast<Quad*>(to.data);
  device.ForEach(to.size() / 4, 1,
                 [=] JSENET_THREAD(int64_t i, int64_t) { target[i] = source[i]; });
}

void DenseSums(const KPConvGeometry& g, Floats x, Floats d_sums, Matrix<float> sums,
               Matrix<float> d_x, Device device) {
  const int64_t width = g.neighbors.width(), entries = g.queries.rows * width;
  const int64_t size = g.kernel_points.rows, channels = x.cols;
  const Matrix<float> influences{device.Allocate<float>(entries * size), entries, size};
  {
    Device forward = device;
    const Floats points = Gather(g.neighbors, g.supports, 1e6, forward);
    const Floats offsets =
        Make(entries, 3 * size, forward, [=] JSENET_THREAD(int64_t e, int64_t i) {
          return points[e][i % 3] - g.queries[e / width][i % 3] - g.kernel_points.data[i];
        });
    const Floats squares = Make(entries, size, forward, [=] JSENET_THREAD(int64_t e, int64_t k) {
      const float* d = offsets[e] + 3 * k;
      return d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
    });
    forward.ForEach(entries, size, [=] JSENET_THREAD(int64_t e, int64_t k) {
      influences[e][k] = fmaxf(0, 1 - sqrtf(squares[e][k]) / g.extent);
    });
  }
  const Floats gathered = Gather(g.neighbors, x, 0, device);
  device.ForEach(sums.rows, channels, [=] JSENET_THREAD(int64_t row, int64_t c) {
    const int64_t q = row / size, k = row % size;
    float sum = 0;
    for (int64_t e = q * width; e < (q + 1) * width; ++e) sum += influences[e][k] * gathered[e][c];
    sums[row][c] = sum;
  });
  const Floats d_gathered =
      Make(entries, channels, device, [=] JSENET_THREAD(int64_t e, int64_t c) {
        float sum = 0;
        for (int64_t k = 0; k < size; ++k)
          sum += influences[e][k] * d_sums[e / width * size + k][c];
        return sum;
      });
  GatherGrad(g.neighbors, d_gathered, d_x, device);
}

void DensePooling(const Table& table, bool is_max, Floats x, Floats d_y, Matrix<float> y,
                  Matrix<float> d_x, Device device) {
  const int64_t width = table.width();
  const Floats gathered = Gather(table, x, NAN, device);
  const Floats counts = Make(y.rows, y.cols, device, [=] JSENET_THREAD(int64_t q, int64_t c) {
    float total = is_max ? -INFINITY : 0, count = 0;
    for (int64_t e = q * width; e < (q + 1) * width; ++e) {
      const float value = gathered[e][c];
      if (value != value) continue;
      if (is_max && value > total) total = value, count = 0;
      if (!is_max) total += value;
      count += !is_max || value == total;
    }
    y[q][c] = count ? (is_max ? total : total / count) : 0;
    return count;
  });
  const Floats d_gathered =
      Make(gathered.rows, x.cols, device, [=] JSENET_THREAD(int64_t e, int64_t c) {
        const int64_t q = e / width;
        return !is_max || gathered[e][c] == y[q][c] ? d_y[q][c] / counts[q][c] : 0;
      });
  GatherGrad(table, d_gathered, d_x, device);
}

}  // namespace jsenet
