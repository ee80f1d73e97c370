// The arithmetic of batch normalisation, one vector of channels at a time.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "kernels/layers/layers.h"
#include "kernels/simd.h"

namespace jsenet {

using ColumnSums = std::array<std::vector<double>, 2>;

// value(c) for each channel, padded to whole vectors.
template <class Value>
std::vector<float> PerChannel(int64_t cols, const Value& value) {
  std::vector<float> values(PadToLanes(cols));
  for (int64_t c = 0; c < cols; ++c) values[c] = value(c);
  return values;
}

inline float InverseDeviation(const Normalization& norm, int64_t c) {
  return 1 / std::sqrt(norm.variance[c] + norm.epsilon);
}

// (x - mean) * scale + beta, with the vectors of each channel at hand.
struct Affine {
  Affine(const Normalization& norm, int64_t cols)
      : mean(PerChannel(cols, [&](int64_t c) { return norm.mean[c]; })),
        scale(
            PerChannel(cols, [&](int64_t c) { return norm.gamma[c] * InverseDeviation(norm, c); })),
        beta(PerChannel(cols, [&](int64_t c) { return norm.beta[c]; })) {}

  Vec Centre(Vec x, int64_t c) const { return x - Load(&mean[c]); }
  Vec Finish(Vec centred, int64_t c) const { return centred * Load(&scale[c]) + Load(&beta[c]); }

  std::vector<float> mean, scale, beta;
};

// The way back through an Affine. `sums` are those of the output's gradient d, and of d times the
// centred input. `rows` is how many the moments were taken from, or 0 if they were given.
class AffineGrad {
 public:
  AffineGrad(const Normalization& norm, const ColumnSums& sums, int64_t rows, float* d_gamma,
             float* d_beta) {
    const int64_t cols = sums[0].size();
    for (int64_t c = 0; c < cols; ++c) {
      d_beta[c] = sums[0][c];
      d_gamma[c] = sums[1][c] * InverseDeviation(norm, c);
    }
    const float share = rows ? 1.f / rows : 0.f;
    scale_ = Affine(norm, cols).scale;
    via_mean_ = PerChannel(cols, [&](int64_t c) { return share * d_beta[c]; });
    via_variance_ =
        PerChannel(cols, [&](int64_t c) { return share * d_gamma[c] * InverseDeviation(norm, c); });
  }

  // The gradient of the input.
  Vec operator()(Vec d, Vec centred, int64_t c) const {
    return (d - Load(&via_mean_[c]) - centred * Load(&via_variance_[c])) * Load(&scale_[c]);
  }

 private:
  std::vector<float> scale_, via_mean_, via_variance_;
};

}  // namespace jsenet
