// The maximum and the mean over each query's neighbours.
#include <limits>

#include "kernels/layers/layers.h"
#include "kernels/simd.h"

namespace jsenet {
namespace {

int64_t CountReal(IndexRange indices, int32_t padding) {
  return indices.size() - std::count(indices.begin(), indices.end(), padding);
}

// Folds each row of `table` into that row of `out`, one vector of channels at a time. With `count`
// real indices, the value begins as start(count), passes step(value, row, index, col, lanes) for
// each, and ends as finish(value, row, count, col, lanes).
template <class Rows, class Start, class Step, class Finish>
void Fold(const Rows& table, int32_t padding, Matrix<float> out, const ParallelFor& parallel,
          const Start& start, const Step& step, const Finish& finish) {
  ForEachPiece(parallel, out.rows, RowsPerTask(4 * out.cols), [&](int64_t begin, int64_t end) {
    std::vector<int32_t> real;
    for (int64_t row = begin; row < end; ++row) {
      const IndexRange all = table[row];
      if (int64_t(real.size()) < all.size()) real.resize(all.size());
      int64_t count = 0;
      for (int32_t index : all) real[count] = index, count += index != padding;
      ForEachVecGroup(out.cols, [&](int64_t c, int64_t n, auto vecs) {
        if (vecs > 1) n = kLanes;
        Vec values[vecs];
        for (Vec& value : values) value = Broadcast(start(count));
        for (int64_t i = 0; i < count; ++i) {
          for (int v = 0; v < vecs; ++v)
            values[v] = step(values[v], row, real[i], c + v * kLanes, n);
        }
        for (int v = 0; v < vecs; ++v) {
          Store(out[row] + c + v * kLanes, finish(values[v], row, count, c + v * kLanes, n), n);
        }
      });
    }
  });
}

constexpr int32_t kNoPadding = -1;
const auto kZero = [](int64_t) { return 0.f; };
const auto kAsItIs = [](Vec value, auto...) { return value; };

}  // namespace

void NeighborMax(const Table& neighbors, Floats x, Matrix<float> y, const ParallelFor& parallel) {
  neighbors.Check();
  Fold(
      neighbors, neighbors.supports(), y, parallel,
      [](int64_t count) { return count ? -std::numeric_limits<float>::infinity() : 0.f; },
      [=](Vec most, int64_t, int32_t support, int64_t c, int64_t n) {
        const Vec value = Load(x[support] + c, n);
        return most > value ? most : value;
      },
      kAsItIs);
}

void NeighborMaxGrad(const Table& neighbors, Floats x, Floats y, Floats d_y, Matrix<float> d_x,
                     const ParallelFor& parallel) {
  const TransposedTable readers(neighbors);
  // Neighbours that tie for a maximum share its gradient, as in tf.reduce_max.
  const Buffer memory(y.size());
  const Matrix<float> shares{memory.data(), y.rows, y.cols};
  Fold(
      neighbors, neighbors.supports(), shares, parallel, kZero,
      [=](Vec ties, int64_t query, int32_t support, int64_t c, int64_t n) {
        return ties + (Load(x[support] + c, n) == Load(y[query] + c, n) ? Broadcast(1) : Vec{});
      },
      [=](Vec ties, int64_t query, int64_t, int64_t c, int64_t n) {
        return Load(d_y[query] + c, n) / ties;
      });
  Fold(
      readers, kNoPadding, d_x, parallel, kZero,
      [=](Vec sum, int64_t support, int32_t query, int64_t c, int64_t n) {
        const Vec share = Load(shares[query] + c, n);
        return sum + (Load(x[support] + c, n) == Load(y[query] + c, n) ? share : Vec{});
      },
      kAsItIs);
}

void NeighborMean(const Table& neighbors, Floats x, Matrix<float> y, const ParallelFor& parallel) {
  neighbors.Check();
  Fold(
      neighbors, neighbors.supports(), y, parallel, kZero,
      [=](Vec sum, int64_t, int32_t support, int64_t c, int64_t n) {
        return sum + Load(x[support] + c, n);
      },
      [](Vec sum, int64_t, int64_t count, int64_t, int64_t) {
        return count > 1 ? sum / float(count) : sum;
      });
}

void NeighborMeanGrad(const Table& neighbors, Floats d_y, Matrix<float> d_x,
                      const ParallelFor& parallel) {
  std::vector<float> shares(neighbors.queries());
  for (int64_t query = 0; query < neighbors.queries(); ++query) {
    shares[query] = 1.f / std::max<int64_t>(1, CountReal(neighbors[query], neighbors.supports()));
  }
  Fold(
      TransposedTable(neighbors), kNoPadding, d_x, parallel, kZero,
      [&](Vec sum, int64_t, int32_t query, int64_t c, int64_t n) {
        return sum + shares[query] * Load(d_y[query] + c, n);
      },
      kAsItIs);
}

}  // namespace jsenet
