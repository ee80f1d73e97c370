// Compares the GPU kernels with the CPU kernels on small awkward inputs, and then at the paper's
// batch size, where it also times them. The host does the second part only with --large.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <limits>

#include "check/check.h"

namespace jsenet {
namespace {

constexpr float kGridSize = 0.04;
std::mt19937 rng;
int64_t live_bytes = 0, peak_bytes = 0;

Device NewDevice() {
  return Device(nullptr, [](int64_t bytes) {
    peak_bytes = std::max(peak_bytes, live_bytes += bytes);
    const std::shared_ptr<void> memory = AllocateOnDevice(bytes);
    return std::shared_ptr<void>(memory.get(), [memory, bytes](void*) { live_bytes -= bytes; });
  });
}

template <class T>
T OneOf(std::initializer_list<T> choices) {
  return choices.begin()[rng() % choices.size()];
}

float Uniform(float low, float high) { return std::uniform_real_distribution(low, high)(rng); }

// point(cloud's size, index, axis) gives each coordinate.
template <class Point>
Batch MakeBatch(const std::vector<int32_t>& lengths, const Point& point) {
  Batch batch;
  for (int32_t length : lengths) {
    for (int64_t i = 0; i < 3 * length; ++i)
      batch.points.values.push_back(point(length, i / 3, i % 3));
    batch.points.rows += length;
    batch.lengths.values.push_back(length);
    ++batch.lengths.cols;
  }
  return batch;
}

// Empty, single and uneven clouds, often on a lattice so that ties abound.
Batch AwkwardBatch(int clouds) {
  std::vector<int32_t> lengths(clouds);
  for (int32_t& length : lengths) length = OneOf({0, 1, 2, 17, 60, 200});
  const float side = OneOf({0.1f, 0.4f}), step = OneOf({0.05f, 1e-6f});
  return MakeBatch(lengths,
                   [&](auto...) { return std::round(Uniform(-side, side) / step) * step; });
}

// Crops of a room's corner: three walls with a point in every voxel.
Batch Corners(int clouds, int32_t points) {
  return MakeBatch(std::vector(clouds, points), [](int32_t count, int64_t i, int axis) {
    const int64_t side = std::ceil(std::sqrt(count / 3.)), wall = i / (side * side);
    const int64_t voxel[] = {0, i % side, i / side % side};
    return kGridSize * (voxel[(axis + wall) % 3] + Uniform(0.3, 0.7));
  });
}

void CheckSmallCase() {
  Device device = NewDevice();
  const int clouds = OneOf({0, 1, 2, 3, 3, 3});
  const Batch queries = AwkwardBatch(clouds), supports = AwkwardBatch(clouds);
  Batch subsampled;
  CompareSubsample(supports, OneOf({0.05f, 0.13f, 9.f}), subsampled, device);
  Array<int32_t> table(queries.points.rows, OneOf({1, 7, 20, 70}));
  CompareSearch(queries, supports, 0, table, device);
  CompareSearch(queries, supports, OneOf({0.05f, 0.1f, 0.3f}), table, device);
  for (int32_t& index : table.values) {  // Repeated indices, and padding anywhere.
    if (rng() % 8 == 0) index = rng() % (supports.points.rows + 1);
  }
  CompareSums(queries, supports, table, 0.05, OneOf({1, 15, 32}), OneOf({1, 4, 5, 16, 37}), device);
  for (bool is_max : {true, false}) {
    ComparePooling(table, supports.points.rows, OneOf({1, 13, 32}), is_max, device);
  }
}

// What the CPU kernels refuse, and a GPU has to survive.
void CheckBadValues() {
  Device device = NewDevice();
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Batch batch = MakeBatch({40, 30}, [](auto...) {
    return OneOf({0.f, 0.01f, 0.02f, NAN, kInfinity, -kInfinity, 3e38f, -3e38f});
  });
  Array<int32_t> wild(70, 5);
  for (int32_t& index : wild.values) index = OneOf({0, 69, 70, 71, -1, INT32_MAX, INT32_MIN});
  const Clouds clouds = batch.CopyTo(device);
  const Floats x = clouds.points();
  const Matrix<float> y = batch.points.CopyTo(device), d_x = batch.points.CopyTo(device);
  const Matrix<int32_t> found = wild.CopyTo(device);
  const Table table(wild.CopyTo(device), 70);

  const KPConvGeometry geometry{x, x, table, x.Rows(0, 15), 0.05};
  const Matrix<float> sums{device.Allocate<float>(15 * x.size()), 15 * x.rows, x.cols};
  SumsAtQueries(geometry, x, sums, device);
  SumsAtSupports(geometry, x, sums, device);
  NeighborMax(table, x, y, device);
  NeighborMaxGrad(table, x, y, x, d_x, device);
  NeighborMean(table, x, y, device);
  NeighborMeanGrad(table, x, d_x, device);
  for (float radius : {0.f, 0.05f}) {
    radius ? RadiusNeighbors(clouds, clouds, radius, found, device)
           : Knn(clouds, clouds, found, device);
    for (int32_t row : device.Download(found.data, found.size())) {
      Require(0 <= row && row <= 70, "a search gives a row that does not exist");
    }
  }
  try {
    int32_t lengths[2];
    GridSubsample(clouds, 0.05, [&](int64_t) { return y; }, lengths, found.data, device);
  } catch (const std::invalid_argument&) {
    return;
  }
  throw std::runtime_error("GridSubsample takes points that are not finite");
}

struct Cost {
  double ms = NAN, mib = NAN;
};

// The best time of several runs, and the scratch memory.
Cost Measure(const std::function<void()>& work) {
  Cost cost;
  for (int i = 0; work && i < (kIsGpu ? 20 : 1); ++i) {
    WaitForDevice();
    peak_bytes = live_bytes;
    const auto start = std::chrono::steady_clock::now();
    work();
    WaitForDevice();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    cost = {std::fmin(cost.ms, time.count()), (peak_bytes - live_bytes) / 0x1p20};
  }
  return cost;
}

double CopiedBytesPerMs() {
  Device device = NewDevice();
  const int64_t count = kIsGpu ? 1 << 27 : 1 << 22;
  const Matrix<float> from{device.Allocate<float>(count), 1, count};
  const Matrix<float> to{device.Allocate<float>(count), 1, count};
  return 8 * count / Measure([&] { Copy(from, to, device); }).ms;
}

void CheckLargeCase() {
  const double rate = CopiedBytesPerMs();
  std::printf("A copy moves %.0f GB/s. The floor is the time to move an op's inputs and outputs.\n",
              rate / 1e6);
  std::printf("%-36s %9s %9s %9s %9s %9s\n", "", "ms", "dense ms", "floor ms", "MiB", "dense MiB");
  const auto report = [&](const std::string& name, const Work& work) {
    const Cost ours = Measure(work.ours), dense = Measure(work.dense);
    std::printf("%-36s %9.3f %9.3f %9.3f %9.1f %9.1f\n", name.c_str(), ours.ms, dense.ms,
                work.bytes / rate, ours.mib, dense.mib);
  };

  Device device = NewDevice();
  const int limits[] = {26, 31, 34, 33, 30};
  Batch levels[5] = {Corners(4, 13000)};
  std::vector<Work> pyramid;
  for (int l = 1; l < 5; ++l) {
    pyramid.push_back(CompareSubsample(levels[l - 1], kGridSize * (1 << l), levels[l], device));
  }
  report("grid subsampling, 52,000 points", pyramid[0]);
  const auto search = [&](int from, int to, float voxels, int limit) {
    Array<int32_t> table(levels[from].points.rows, limit);
    const float radius = voxels * kGridSize * (1 << to);
    pyramid.push_back(CompareSearch(levels[from], levels[to], radius, table, device));
    return table;
  };
  for (int l = 0; l < 5; ++l) {
    const Array<int32_t> table = search(l, l, 2.5, limits[l]);
    if (l == 0) report("radius neighbours", pyramid.back());
    const int width = 32 << l;
    report("KPConv's sums, level " + std::to_string(l) + ", width " + std::to_string(width),
           CompareSums(levels[l], levels[l], table, kGridSize * (1 << l), 15, width, device));
    if (l == 4) break;
    const Array<int32_t> pools = search(l + 1, l, 2.5, limits[l]);
    search(l, l + 1, 2.5, limits[l]);
    if (l == 0) report("max-pool and back", ComparePooling(pools, 52000, 128, true, device));
  }
  report("mean filter and back",
         ComparePooling(search(0, 0, 1, limits[0]), 52000, 13, false, device));

  Work whole{[&] {
               for (const Work& part : pyramid) part.ours();
             },
             nullptr, 0};
  for (const Work& part : pyramid) whole.bytes += part.bytes;
  report("the whole pyramid", whole);

  const Batch blocks = Corners(6, 4096);
  Array<int32_t> table(blocks.points.rows, 20);
  report("kNN, 6 x 4,096 points", CompareSearch(blocks, blocks, 0, table, device));
}

}  // namespace
}  // namespace jsenet

int main(int count, char** arguments) {
  using namespace jsenet;
  constexpr int kSmallCases = 100;
  try {
    std::printf("Running on %s\n", DeviceName().c_str());
    for (int i = 0; i < kSmallCases; ++i) CheckSmallCase();
    CheckBadValues();
    std::printf("%d small cases agree\n", kSmallCases);
    if (kIsGpu || (count > 1 && arguments[1] == std::string("--large"))) CheckLargeCase();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "Failed: %s\n", error.what());
    return 1;
  }
}
