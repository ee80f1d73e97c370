// PS2-Net's EdgeConv after its first product. There are twenty edges to a point, so their values
// are not kept: each pass makes them again, for a block of points that fits in the cache.
#include <limits>

#include "kernels/layers/matmul.h"
#include "kernels/layers/normalization.h"

namespace jsenet {
namespace {

Normalization NormOf(const EdgeConvLayer& layer, int i) {
  return {layer.gammas[i], layer.betas[i], layer.means[i], layer.variances[i], layer.epsilon, 0};
}

void Check(const EdgeConvLayer& layer) {
  const Matrix<const int32_t> table = layer.neighbors;
  Require(table.cols > 0 && table.size() < std::numeric_limits<int32_t>::max(),
          "neighbors must have a column, and under 2^31 entries");
  Require(std::all_of(table.data, table.data + table.size(),
                      [&](uint32_t index) { return index < table.rows; }),
          "neighbors must hold rows of the points, without padding");
}

Vec Relu(Vec x) { return x <= 0 ? Vec{} : x; }  // NaN stays NaN.

// What the first normalisation takes on an edge of `point`. Edges are numbered row by row.
Vec EdgeInput(const EdgeConvLayer& layer, int64_t point, int64_t edge, int64_t c, int64_t n) {
  return Load(layer.own[point] + c, n) + Load(layer.other[layer.neighbors.data[edge]] + c, n);
}

int64_t BlockPoints(const EdgeConvLayer& layer) { return CeilDiv(360, layer.neighbors.cols); }
int64_t TaskPoints(const EdgeConvLayer& layer) {
  return BlockPoints(layer) * std::max<int64_t>(8, layer.own.rows / (256 * BlockPoints(layer)));
}

// The edges of a few points. Rows of its matrices are padded to whole vectors.
class Block {
 public:
  explicit Block(const EdgeConvLayer& layer)
      : layer_(layer),
        k_(layer.neighbors.cols),
        channels_(layer.own.cols),
        room_(BlockPoints(layer) * k_ * PadToLanes(channels_)),
        memory_(3 * room_),
        bias_(PerChannel(channels_, [&](int64_t c) { return layer.bias[c]; })) {}

  void MoveTo(int64_t first_point, int64_t end_point) {
    begin = first_point, end = end_point;
    const int64_t rows = (end - begin) * k_, cols = PadToLanes(channels_);
    a = {memory_.data(), rows, cols};
    z = {a.data + room_, rows, cols};
    d = {z.data + room_, rows, cols};
  }

  // Calls work(point, its first row here, channel, lanes) for each vector of each point.
  template <class Work>
  void ForEachPointVec(const Work& work) const {
    for (int64_t point = begin; point < end; ++point) {
      ForEachVec(channels_, [&](int64_t c, int64_t n) { work(point, (point - begin) * k_, c, n); });
    }
  }

  // Calls work(row, channel, input) for each vector of each edge.
  template <class Work>
  void ForEachInput(const Work& work) const {
    for (int64_t point = begin, row = 0; point < end; ++point) {
      for (int64_t edge = point * k_; edge < (point + 1) * k_; ++edge, ++row) {
        ForEachVec(channels_, [&](int64_t c, int64_t n) {
          work(row, c, EdgeInput(layer_, point, edge, c, n));
        });
      }
    }
  }

  // Fills `a` and `z`.
  void Forward(const Affine& first) {
    ForEachInput([&](int64_t row, int64_t c, Vec x) {
      Store(a[row] + c, Relu(first.Finish(first.Centre(x, c), c)));
    });
    multiplier_.Multiply(
        a, {layer_.weights, false}, 0, channels_,
        [z = z, bias = bias_.data()](int64_t row, int64_t c, Vec sum, bool is_first) {
          Store(z[row] + c, sum + Load((is_first ? bias : z[row]) + c));
        });
  }

  Vec Output(const Affine& second, int64_t row, int64_t c) const {
    return Load(a[row] + c) + Relu(second.Finish(second.Centre(Load(z[row] + c), c), c));
  }

  // Fills `d` with the gradient of each edge's output. Edges that tie for a maximum share its part.
  void Unpool(const Affine& second, Floats d_y) {
    ForEachPointVec([&](int64_t point, int64_t first, int64_t c, int64_t n) {
      Vec most{}, ties{};
      for (int64_t row = first; row < first + k_; ++row) {
        const Vec output = Output(second, row, c);
        Store(d[row] + c, output);
        most = output > most ? output : most;
      }
      for (int64_t row = first; row < first + k_; ++row) {
        ties += Load(d[row] + c) == most ? Broadcast(1) : Vec{};
      }
      const Vec via_mean = Load(d_y[point] + channels_ + c, n) / float(k_);
      const Vec via_both = via_mean + Load(d_y[point] + c, n) / ties;
      for (int64_t row = first; row < first + k_; ++row) {
        Store(d[row] + c, Load(d[row] + c) == most ? via_both : via_mean);
      }
    });
  }

  // The gradient before the second activation, and the centred input of the second normalisation.
  std::array<Vec, 2> SecondTerms(const Affine& second, int64_t row, int64_t c) const {
    const Vec centred = second.Centre(Load(z[row] + c), c);
    return {second.Finish(centred, c) > 0 ? Load(d[row] + c) : Vec{}, centred};
  }

  // With the gradient of `z` in its place, adds its parts to `d` and to the weights' gradient.
  void Backward(Matrix<float> d_weights) {
    products_.Add(
        a.rows, [a = a](int64_t row) { return a[row]; }, [z = z](int64_t row) { return z[row]; },
        d_weights, channels_);
    multiplier_.Multiply(z, {layer_.weights, true}, 0, channels_,
                         [d = d](int64_t row, int64_t c, Vec sum, bool) {
                           Store(d[row] + c, Load(d[row] + c) + sum);
                         });
  }

  // Adds the column sums of the two vectors that terms(row, channel) gives.
  template <class Terms>
  void AddSums(ColumnSums& sums, const Terms& terms) const {
    ForEachVec(channels_, [&](int64_t c, int64_t n) {
      Vec own[2] = {};
      for (int64_t row = 0; row < a.rows; ++row) {
        const auto [first, second] = terms(row, c);
        own[0] += first, own[1] += second;
      }
      for (int64_t i = 0; i < 2 * n; ++i) sums[i % 2][c + i / 2] += own[i % 2][i / 2];
    });
  }

  int64_t begin = 0, end = 0;  // its points
  Matrix<float> a, z, d;       // after the first unit; before the second normalisation; gradients

 private:
  const EdgeConvLayer& layer_;
  const int64_t k_, channels_, room_;
  Buffer<> memory_;
  std::vector<float> bias_;
  Multiplier multiplier_;
  OuterProducts products_;
};

// Calls work(block, sums, task) on every block, and returns the total of what it added to the sums.
template <class Work>
ColumnSums ForEachBlock(const EdgeConvLayer& layer, const ParallelFor& parallel, const Work& work) {
  const int64_t piece = TaskPoints(layer), step = BlockPoints(layer), channels = layer.own.cols;
  ColumnSums total{std::vector<double>(channels), std::vector<double>(channels)};
  std::vector<ColumnSums> sums(CeilDiv(layer.own.rows, piece), total);
  ForEachPiece(parallel, layer.own.rows, piece, [&](int64_t begin, int64_t end) {
    Block block(layer);
    for (int64_t first = begin; first < end; first += step) {
      block.MoveTo(first, std::min(end, first + step));
      work(block, sums[begin / piece], begin / piece);
    }
  });
  for (const ColumnSums& own : sums) {
    for (int64_t i = 0; i < 2 * channels; ++i) total[i % 2][i / 2] += own[i % 2][i / 2];
  }
  return total;
}

// The moments of what fill(block) leaves in `z`.
template <class Fill>
void MomentsOf(const EdgeConvLayer& layer, float* mean, float* variance,
               const ParallelFor& parallel, const Fill& fill) {
  const int64_t channels = layer.own.cols, edges = std::max<int64_t>(layer.neighbors.size(), 1);
  const ColumnSums total =
      ForEachBlock(layer, parallel, [&](Block& block, ColumnSums& sums, int64_t) {
        fill(block);
        // Floats are summed about the block's first edge, so a large mean swamps no variance.
        const Floats z = block.z;
        ColumnSums own{std::vector<double>(channels), std::vector<double>(channels)};
        block.AddSums(own, [=](int64_t row, int64_t c) {
          const Vec offset = Load(z[row] + c) - Load(z[0] + c);
          return std::array<Vec, 2>{offset, offset * offset};
        });
        for (int64_t c = 0; c < channels; ++c) {
          const double base = z[0][c];
          sums[0][c] += own[0][c] + z.rows * base;
          sums[1][c] += own[1][c] + (2 * own[0][c] + z.rows * base) * base;
        }
      });
  for (int64_t c = 0; c < channels; ++c) {
    const double average = total[0][c] / edges;
    mean[c] = average;
    variance[c] = std::max(total[1][c] / edges - average * average, 0.);
  }
}

}  // namespace

void EdgeMoments(EdgeConvLayer layer, Matrix<float> means, Matrix<float> variances,
                 const ParallelFor& parallel) {
  Check(layer);
  MomentsOf(layer, means[0], variances[0], parallel, [](Block& block) {
    block.ForEachInput([z = block.z](int64_t row, int64_t c, Vec x) { Store(z[row] + c, x); });
  });
  layer.means = means, layer.variances = variances;
  const Affine first(NormOf(layer, 0), layer.own.cols);
  MomentsOf(layer, means[1], variances[1], parallel, [&](Block& block) { block.Forward(first); });
}

void EdgeConv(const EdgeConvLayer& layer, Matrix<float> y, const ParallelFor& parallel) {
  Check(layer);
  const int64_t k = layer.neighbors.cols, channels = layer.own.cols;
  const Affine first(NormOf(layer, 0), channels), second(NormOf(layer, 1), channels);
  ForEachBlock(layer, parallel, [&](Block& block, ColumnSums&, int64_t) {
    block.Forward(first);
    block.ForEachPointVec([&](int64_t point, int64_t first_row, int64_t c, int64_t n) {
      Vec most{}, sum{};
      for (int64_t row = first_row; row < first_row + k; ++row) {
        const Vec output = block.Output(second, row, c);
        most = output > most ? output : most;
        sum += output;
      }
      Store(y[point] + c, most, n);
      Store(y[point] + channels + c, sum / float(k), n);
    });
  });
}

void EdgeConvGrad(const EdgeConvLayer& layer, bool own_moments, Floats d_y,
                  const EdgeConvGradients& d, const ParallelFor& parallel) {
  Check(layer);
  const int64_t points = layer.own.rows, k = layer.neighbors.cols, channels = layer.own.cols;
  const int64_t edges = points * k, normalized = own_moments ? edges : 0;
  const Affine first(NormOf(layer, 0), channels), second(NormOf(layer, 1), channels);

  ColumnSums total = ForEachBlock(layer, parallel, [&](Block& block, ColumnSums& sums, int64_t) {
    block.Forward(first);
    block.Unpool(second, d_y);
    block.AddSums(sums, [&](int64_t row, int64_t c) {
      const auto [d_norm, centred] = block.SecondTerms(second, row, c);
      return std::array<Vec, 2>{d_norm, d_norm * centred};
    });
  });
  const AffineGrad second_back(NormOf(layer, 1), total, normalized, d.gammas[1], d.betas[1]);
  for (int64_t c = 0; c < channels; ++c) {
    d.bias[c] = own_moments ? 0 : second.scale[c] * d.betas[1][c];
  }

  // Only the gradient before the first activation is kept for all edges.
  const Buffer<> memory(edges * PadToLanes(channels));
  const Matrix<float> d_first{memory.data(), edges, PadToLanes(channels)};
  PreferHugePages(d_first.data, d_first.size() * sizeof(float));
  std::vector<float> partial(CeilDiv(points, TaskPoints(layer)) * d.weights.size());
  total = ForEachBlock(layer, parallel, [&](Block& block, ColumnSums& sums, int64_t task) {
    block.Forward(first);
    block.Unpool(second, d_y);
    for (int64_t row = 0; row < block.z.rows; ++row) {
      ForEachVec(channels, [&](int64_t c, int64_t) {
        const auto [d_norm, centred] = block.SecondTerms(second, row, c);
        Store(block.z[row] + c, second_back(d_norm, centred, c));
      });
    }
    block.Backward({partial.data() + task * d.weights.size(), channels, channels});
    const Matrix<float> own = d_first.Rows(block.begin * k, block.end * k);
    block.ForEachInput([&](int64_t row, int64_t c, Vec x) {
      Store(own[row] + c, Load(block.a[row] + c) > 0 ? Load(block.d[row] + c) : Vec{});
      Store(block.z[row] + c, first.Centre(x, c));
    });
    block.AddSums(sums, [&](int64_t row, int64_t c) {
      const Vec d_norm = Load(own[row] + c);
      return std::array<Vec, 2>{d_norm, d_norm * Load(block.z[row] + c)};
    });
  });
  const AffineGrad first_back(NormOf(layer, 0), total, normalized, d.gammas[0], d.betas[0]);
  std::fill_n(d.weights.data, d.weights.size(), 0.f);
  for (size_t at = 0; at < partial.size(); at += d.weights.size()) {
    for (int64_t i = 0; i < d.weights.size(); ++i) d.weights.data[i] += partial[at + i];
  }

  const TransposedTable arriving(Table({layer.neighbors.data, edges, 1}, points));
  ForEachPiece(parallel, points, 256, [&](int64_t begin, int64_t end) {
    for (int64_t point = begin; point < end; ++point) {
      ForEachVec(channels, [&](int64_t c, int64_t n) {
        const auto d_input = [&](int64_t from, int64_t edge) {
          const Vec centred = first.Centre(EdgeInput(layer, from, edge, c, n), c);
          return first_back(Load(d_first[edge] + c), centred, c);
        };
        Vec leaving{}, reaching{};
        for (int64_t j = 0; j < k; ++j) leaving += d_input(point, point * k + j);
        for (uint32_t edge : arriving[point]) reaching += d_input(edge / uint32_t(k), edge);
        Store(d.own[point] + c, leaving, n);
        Store(d.other[point] + c, reaching, n);
      });
    }
  });
}

}  // namespace jsenet
