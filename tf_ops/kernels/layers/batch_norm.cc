// Batch normalisation, the shortcut's addition and the leaky ReLU in one pass over memory.
#include "kernels/layers/normalization.h"

namespace jsenet {
namespace {

// Column sums of the two vectors that terms(row, col, lanes) gives: in float within a task, in
// double across tasks.
template <class Terms>
ColumnSums SumColumns(int64_t rows, int64_t cols, const ParallelFor& parallel, const Terms& terms) {
  const int64_t piece = std::max<int64_t>(64, RowsPerTask(cols)), stride = PadToLanes(cols);
  const int64_t tasks = CeilDiv(rows, piece);
  std::vector<float> partial(tasks * 2 * stride);
  ForEachPiece(parallel, rows, piece, [&](int64_t begin, int64_t end) {
    std::vector<float> own(2 * stride);
    float *first = own.data(), *second = first + stride;
    for (int64_t row = begin; row < end; ++row) {
      ForEachVec(cols, [&](int64_t c, int64_t n) {
        const auto [a, b] = terms(row, c, n);
        Store(first + c, Load(first + c) + a);
        Store(second + c, Load(second + c) + b);
      });
    }
    std::copy(own.begin(), own.end(), partial.begin() + begin / piece * 2 * stride);
  });
  ColumnSums sums{std::vector<double>(cols), std::vector<double>(cols)};
  for (int64_t i = 0; i < 2 * tasks; ++i) {
    for (int64_t c = 0; c < cols; ++c) sums[i % 2][c] += partial[i * stride + c];
  }
  return sums;
}

template <class Work>
void ForEachVecOfRows(int64_t rows, int64_t cols, const ParallelFor& parallel, const Work& work) {
  ForEachPiece(parallel, rows, RowsPerTask(cols), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      ForEachVec(cols, [&](int64_t c, int64_t n) { work(row, c, n); });
    }
  });
}

}  // namespace

void Moments(Floats x, float* mean, float* variance, const ParallelFor& parallel) {
  // Sums are taken about a rough mean, so that a large mean does not swamp the variance.
  const int64_t sampled = std::min<int64_t>(x.rows, 16), rows = std::max<int64_t>(x.rows, 1);
  std::vector<float> rough(PadToLanes(x.cols));
  for (int64_t i = 0; i < sampled; ++i) {
    for (int64_t c = 0; c < x.cols; ++c) rough[c] += x[i * x.rows / sampled][c] / sampled;
  }
  const auto [sum, squares] =
      SumColumns(x.rows, x.cols, parallel, [&](int64_t row, int64_t c, int64_t n) {
        const Vec offset = Load(x[row] + c, n) - Load(&rough[c]);
        return std::array<Vec, 2>{offset, offset * offset};
      });
  for (int64_t c = 0; c < x.cols; ++c) {
    const double offset = sum[c] / rows;
    mean[c] = rough[c] + offset;
    variance[c] = std::max(squares[c] / rows - offset * offset, 0.);
  }
}

void Normalize(const Normalization& norm, Floats x, Floats shortcut, Matrix<float> y,
               const ParallelFor& parallel) {
  const Affine affine(norm, x.cols);
  const Vec slope = Broadcast(norm.slope);
  ForEachVecOfRows(x.rows, x.cols, parallel, [&](int64_t row, int64_t c, int64_t n) {
    Vec value = affine.Finish(affine.Centre(Load(x[row] + c, n), c), c);
    if (shortcut.rows) value += Load(shortcut[row] + c, n);
    Store(y[row] + c, value > 0 ? value : value * slope, n);
  });
}

void NormalizeGrad(const Normalization& norm, bool own_moments, Floats x, Floats y, Floats d_y,
                   Matrix<float> d_x, float* d_gamma, float* d_beta, Matrix<float> d_shortcut,
                   const ParallelFor& parallel) {
  const Vec slope = Broadcast(norm.slope);
  const Affine affine(norm, x.cols);
  // The gradient before the activation, and the centred input.
  const auto terms = [&](int64_t row, int64_t c, int64_t n) {
    const Vec after = Load(d_y[row] + c, n), centred = affine.Centre(Load(x[row] + c, n), c);
    const Vec sign = y.rows ? Load(y[row] + c, n) : affine.Finish(centred, c);
    return std::array<Vec, 2>{sign > 0 ? after : after * slope, centred};
  };
  const auto sums = SumColumns(x.rows, x.cols, parallel, [&](int64_t row, int64_t c, int64_t n) {
    const auto [d, centred] = terms(row, c, n);
    return std::array<Vec, 2>{d, d * centred};
  });
  const AffineGrad back(norm, sums, own_moments ? x.rows : 0, d_gamma, d_beta);
  ForEachVecOfRows(x.rows, x.cols, parallel, [&](int64_t row, int64_t c, int64_t n) {
    const auto [d, centred] = terms(row, c, n);
    if (d_shortcut.rows) Store(d_shortcut[row] + c, d, n);
    Store(d_x[row] + c, back(d, centred, c), n);
  });
}

}  // namespace jsenet
