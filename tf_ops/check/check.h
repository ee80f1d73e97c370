// The parts of the standalone check. tf_ops/Makefile builds it.
#pragma once

#include <random>

#include "kernels/gpu/kernels.h"

namespace jsenet {

// The platform: on_gpu.cu or on_host.cc.

extern const bool kIsGpu;
std::string DeviceName();
std::shared_ptr<void> AllocateOnDevice(int64_t bytes);
void WaitForDevice();

// Inputs.

template <class T>
struct Array {
  Array(int64_t rows, int64_t cols) : values(rows * cols), rows(rows), cols(cols) {}

  Matrix<T> view() { return {values.data(), rows, cols}; }
  Matrix<const T> view() const { return {values.data(), rows, cols}; }
  Matrix<T> CopyTo(Device& device) const { return {device.Upload(values), rows, cols}; }

  std::vector<T> values;
  int64_t rows, cols;
};

struct Batch {
  Array<float> points{0, 3};
  Array<int32_t> lengths{1, 0};

  Clouds clouds() const { return {points.view(), lengths.view()}; }
  Clouds CopyTo(Device& device) const { return {points.CopyTo(device), lengths.view()}; }
};

// Comparisons: compare.cc. Each runs the CPU kernel and the GPU kernel, and throws if they differ.

// What can be run again for timing, on inputs that stay in the memory of the comparison's Device.
struct Work {
  std::function<void()> ours, dense;
  int64_t bytes;  // of the inputs and outputs
};

Work CompareSubsample(const Batch& batch, float grid_size, Batch& result, Device& device);
// A radius of 0 stands for Knn.
Work CompareSearch(const Batch& queries, const Batch& supports, float radius, Array<int32_t>& table,
                   Device& device);
Work CompareSums(const Batch& queries, const Batch& supports, const Array<int32_t>& table,
                 float extent, int kernel_size, int channels, Device& device);
Work ComparePooling(const Array<int32_t>& table, int64_t supports, int channels, bool is_max,
                    Device& device);

// The formulations of stock frameworks, which store every intermediate tensor: dense.cu.

// It takes the gradient of the sums at the queries, and so has no sums at the supports.
void DenseSums(const KPConvGeometry& geometry, Floats x, Floats d_sums, Matrix<float> sums,
               Matrix<float> d_x, Device device);
void DensePooling(const Table& neighbors, bool is_max, Floats x, Floats d_y, Matrix<float> y,
                  Matrix<float> d_x, Device device);
void Copy(Floats from, Matrix<float> to, Device device);

}  // namespace jsenet
