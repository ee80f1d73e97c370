#include <cmath>

#include "check/check.h"

namespace jsenet {
namespace {

const ParallelFor kOneThread = [](int64_t tasks, const std::function<void(int64_t)>& work) {
  for (int64_t task = 0; task < tasks; ++task) work(task);
};

Array<float> Normal(int64_t rows, int64_t cols, float deviation = 1) {
  static std::mt19937 rng;
  std::normal_distribution<float> normal(0, deviation);
  Array<float> array(rows, cols);
  for (float& value : array.values) value = normal(rng);
  return array;
}

// An output on both sides.
template <class T>
struct Both {
  Both(int64_t rows, int64_t cols, Device& device)
      : cpu(rows, cols), gpu{device.Allocate<T>(rows * cols), rows, cols} {}

  // Within `tolerance` of the largest value.
  void Expect(const std::string& name, double tolerance, const Device& device) const {
    const std::vector<T> actual = device.Download(gpu.data, gpu.size());
    double largest = 1;
    for (T value : cpu.values) largest = std::max<double>(largest, std::abs(value));
    for (size_t i = 0; i < actual.size(); ++i) {
      if (std::abs(double(actual[i]) - cpu.values[i]) <= tolerance * largest) continue;
      throw std::runtime_error(name + " has " + std::to_string(actual[i]) + " for " +
                               std::to_string(cpu.values[i]) + " in row " +
                               std::to_string(i / cpu.cols));
    }
  }

  Array<T> cpu;
  Matrix<T> gpu;
};

constexpr double kExact = 0, kRounding = 2e-5;

}  // namespace

Work CompareSubsample(const Batch& batch, float grid_size, Batch& result, Device& device) {
  const int64_t count = batch.points.rows;
  Both<float> barycentres(count, 3, device);
  Both<int32_t> voxels(count, 1, device);
  result.lengths = batch.lengths;
  const auto allocate = [&](int64_t rows) { return (barycentres.cpu = {rows, 3}).view(); };
  GridSubsample(batch.clouds(), grid_size, allocate, result.lengths.values.data(),
                voxels.cpu.values.data(), kOneThread);
  result.points = barycentres.cpu;
  barycentres.gpu.rows = result.points.rows;

  const auto run = [clouds = batch.CopyTo(device), grid_size, points = barycentres.gpu,
                    rows = voxels.gpu.data, device] {
    std::vector<int32_t> lengths(clouds.count());
    const auto allocate = [&](int64_t count) {
      Require(count == points.rows, "GridSubsample finds another number of voxels");
      return points;
    };
    GridSubsample(clouds, grid_size, allocate, lengths.data(), rows, device);
    return lengths;
  };
  Require(run() == result.lengths.values, "GridSubsample gives other lengths");
  barycentres.Expect("GridSubsample's points", kExact, device);
  voxels.Expect("GridSubsample's voxels", kExact, device);
  return {run, nullptr, 16 * count + 12 * result.points.rows};
}

Work CompareSearch(const Batch& queries, const Batch& supports, float radius, Array<int32_t>& table,
                   Device& device) {
  const auto search = [](const Clouds& from, const Clouds& to, float radius, Matrix<int32_t> rows,
                         const auto& on) {
    radius ? RadiusNeighbors(from, to, radius, rows, on) : Knn(from, to, rows, on);
  };
  Both<int32_t> found(table.rows, table.cols, device);
  search(queries.clouds(), supports.clouds(), radius, found.cpu.view(), kOneThread);
  table = found.cpu;
  const Clouds from = queries.CopyTo(device), to = supports.CopyTo(device);
  const auto within = [=, rows = found.gpu](float radius) {
    return [=] { search(from, to, radius, rows, device); };
  };
  within(radius)();
  found.Expect(radius ? "RadiusNeighbors" : "Knn", kExact, device);
  // The dense search measures all pairs, which is what Knn does.
  const int64_t bytes = 12 * (from.total_points() + to.total_points()) + 4 * found.gpu.size();
  return {within(radius), radius ? within(0) : std::function<void()>(), bytes};
}

Work CompareSums(const Batch& queries, const Batch& supports, const Array<int32_t>& table,
                 float extent, int kernel_size, int channels, Device& device) {
  const int64_t m = queries.points.rows, n = supports.points.rows;
  Array<float> kernel_points = Normal(kernel_size, 3);
  for (int k = 0; k < kernel_size; ++k) {
    float* p = kernel_points.view()[k];
    const float scale = k ? 1.5f * extent / std::hypot(p[0], p[1], p[2]) : 0;
    for (int axis = 0; axis < 3; ++axis) p[axis] *= scale;
  }
  const auto x = Normal(n, channels), d_y = Normal(m, channels);
  Both<float> at_queries(m * kernel_size, channels, device);
  Both<float> at_supports(n * kernel_size, channels, device);
  const KPConvGeometry here{queries.points.view(), supports.points.view(), Table(table.view(), n),
                            kernel_points.view(), extent};
  SumsAtQueries(here, x.view(), at_queries.cpu.view(), kOneThread);
  SumsAtSupports(here, d_y.view(), at_supports.cpu.view(), kOneThread);

  // If each kernel point's sum has the gradient d_y, then d_x adds up the sums at the supports.
  Array<float> d_sums(m * kernel_size, channels);
  Both<float> d_x(n, channels, device);
  for (int64_t row = 0; row < d_sums.rows; ++row) {
    std::copy_n(d_y.view()[row / kernel_size], channels, d_sums.view()[row]);
  }
  for (int64_t row = 0; row < at_supports.cpu.rows; ++row) {
    for (int c = 0; c < channels; ++c) {
      d_x.cpu.view()[row / kernel_size][c] += at_supports.cpu.view()[row][c];
    }
  }

  const KPConvGeometry there{queries.points.CopyTo(device), supports.points.CopyTo(device),
                             Table(table.CopyTo(device), n), kernel_points.CopyTo(device), extent};
  const Floats given[] = {x.CopyTo(device), d_y.CopyTo(device), d_sums.CopyTo(device)};
  const Matrix<float> made[] = {at_queries.gpu, at_supports.gpu, d_x.gpu};
  const Work work{[=] {
                    SumsAtQueries(there, given[0], made[0], device);
                    SumsAtSupports(there, given[1], made[1], device);
                  },
                  [=] { DenseSums(there, given[0], given[2], made[0], made[2], device); },
                  4 * ((m + n) * (1 + kernel_size) * channels + 2 * m * table.cols)};
  work.ours();
  at_queries.Expect("SumsAtQueries", kRounding, device);
  at_supports.Expect("SumsAtSupports", kRounding, device);
  work.dense();
  at_queries.Expect("DenseSums", kRounding, device);
  d_x.Expect("DenseSums's d_x", kRounding, device);
  return work;
}

Work ComparePooling(const Array<int32_t>& table, int64_t supports, int channels, bool is_max,
                    Device& device) {
  const auto pool = [is_max](const Table& neighbors, Floats x, Floats d_y, Matrix<float> y,
                             Matrix<float> d_x, const auto& on) {
    if (is_max) {
      NeighborMax(neighbors, x, y, on);
      NeighborMaxGrad(neighbors, x, y, d_y, d_x, on);
    } else {
      NeighborMean(neighbors, x, y, on);
      NeighborMeanGrad(neighbors, d_y, d_x, on);
    }
  };
  Array<float> x = Normal(supports, channels, 2), d_y = Normal(table.rows, channels);
  for (float& value : x.values) value = std::round(value);  // so that maxima tie
  Both<float> y(table.rows, channels, device), d_x(supports, channels, device);
  pool(Table(table.view(), supports), x.view(), d_y.view(), y.cpu.view(), d_x.cpu.view(),
       kOneThread);

  const Table there(table.CopyTo(device), supports);
  const Floats given[] = {x.CopyTo(device), d_y.CopyTo(device)};
  const Matrix<float> made[] = {y.gpu, d_x.gpu};
  const Work work{
      [=] { pool(there, given[0], given[1], made[0], made[1], device); },
      [=] { DensePooling(there, is_max, given[0], given[1], made[0], made[1], device); },
      8 * (y.gpu.size() + d_x.gpu.size() + table.rows * table.cols)};
  const std::string name = is_max ? "NeighborMax" : "NeighborMean";
  for (const auto& [run, prefix] : {std::pair(work.ours, ""), {work.dense, "Dense "}}) {
    run();
    y.Expect(prefix + name, is_max ? kExact : kRounding, device);
    d_x.Expect(prefix + name + "Grad", kRounding, device);
  }
  return work;
}

}  // namespace jsenet
