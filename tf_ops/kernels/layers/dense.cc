// Products of many rows by a small matrix, and of few rows by a large one.
#include <vector>

#include "kernels/layers/layers.h"
#include "kernels/layers/matmul.h"

namespace jsenet {
namespace {

void Multiply(Floats x, Factor weights, Matrix<float> y, const ParallelFor& parallel) {
  const int64_t rows = EvenPiece(y.rows, x.cols * y.cols > 1024 ? 384 : 1536, kTileRows);
  const int64_t cols = Multiplier::kPieceCols, across = CeilDiv(y.cols, cols);
  parallel(CeilDiv(y.rows, rows) * across, [&](int64_t task) {
    const int64_t begin = task / across * rows, end = std::min(y.rows, begin + rows);
    const int64_t first = task % across * cols;
    const Matrix<float> own = y.Rows(begin, end);
    Multiplier().Multiply(x.Rows(begin, end), weights, first, std::min(y.cols, first + cols),
                          [=](int64_t row, int64_t col, Vec sum, bool is_first) {
                            float* to = own[row] + col;
                            if (!is_first) sum += Load(to, own.cols - col);
                            Store(to, sum, own.cols - col);
                          });
  });
}

// product = x^T d_y. Tasks take blocks of it. If it has few, the rows are shared out as well.
void MultiplyTransposed(Floats x, Floats d_y, Matrix<float> product, const ParallelFor& parallel) {
  constexpr int64_t kWantedTasks = 32;
  const int64_t height = 128, width = 128;
  const int64_t across = CeilDiv(d_y.cols, width), blocks = CeilDiv(x.cols, height) * across;
  const int64_t shards = std::clamp<int64_t>(kWantedTasks / (blocks + 1), 1, x.rows / 512 + 1);
  const Buffer partial((shards - 1) * product.size());

  parallel(blocks * shards, [&](int64_t task) {
    const int64_t shard = task / blocks, top = task % blocks / across * height;
    const int64_t left = task % across * width, cols = std::min(width, d_y.cols - left);
    float* const whole = shard ? partial.data() + (shard - 1) * product.size() : product.data;
    const Matrix<float> sum{whole + top * d_y.cols + left, std::min(height, x.cols - top),
                            d_y.cols};
    for (int64_t row = 0; row < sum.rows; ++row) std::fill_n(sum[row], cols, 0.f);
    const int64_t begin = x.rows * shard / shards, end = x.rows * (shard + 1) / shards;
    OuterProducts().Add(
        end - begin, [=](int64_t p) { return x[begin + p] + top; },
        [=](int64_t p) { return d_y[begin + p] + left; }, sum, cols);
  });
  ForEachPiece(parallel, shards > 1 ? product.size() : 0, 8192, [&](int64_t begin, int64_t end) {
    for (int64_t shard = 1; shard < shards; ++shard) {
      const float* from = partial.data() + (shard - 1) * product.size();
      for (int64_t i = begin; i < end; ++i) product.data[i] += from[i];
    }
  });
}

}  // namespace

void Dense(Floats x, Floats weights, Matrix<float> y, const ParallelFor& parallel) {
  Multiply(x, {weights, false}, y, parallel);
}

void DenseGrad(Floats x, Floats weights, Floats d_y, Matrix<float> d_x, Matrix<float> d_weights,
               const ParallelFor& parallel) {
  MultiplyTransposed(x, d_y, d_weights, parallel);
  Multiply(d_y, {weights, true}, d_x, parallel);
}

}  // namespace jsenet
