// Sparse KPConv. About 7% of the influences are non-zero, and on a surface about half of a point's
// kernel points have none. For a block of points that fits in the cache, we sum the features under
// each kernel point that has any, and multiply only those sums by that kernel point's weights.
//
// The gradient is the same operation from the supports' side: on the transposed table, with the
// kernel mirrored and the weights transposed. Its sums also give the gradient of the weights.
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/layers/layers.h"
#include "kernels/layers/matmul.h"

namespace jsenet {
namespace {

// What a convolution reads around each of its centres.
struct Field {
  Field(Floats centres, Floats sources, Floats features, const KPConvGeometry& geometry, float sign)
      : centres(centres),
        sources(sources),
        features(features),
        kernel_size(geometry.kernel_points.rows),
        extent(geometry.extent) {
    for (int axis = 0; axis < 3; ++axis) {
      std::fill_n(kernel[axis], kMostKernelPoints, std::numeric_limits<float>::infinity());
      for (int k = 0; k < kernel_size; ++k)
        kernel[axis][k] = sign * geometry.kernel_points[k][axis];
    }
  }

  Floats centres, sources, features;
  int kernel_size;
  float extent;
  float kernel[3][kMostKernelPoints];  // Unused places lie at infinity.
};

// The weighted feature sums of a block of centres, grouped by kernel point.
class Block {
 public:
  static int64_t Capacity(const Field& field) {
    const int64_t cached = std::clamp<int64_t>(4096 / (field.features.cols + 1), 96, 256);
    // Few centres still make two blocks, and the last block is not a small one.
    const int64_t blocks = 2 * CeilDiv(field.centres.rows + 1, 2 * cached);
    return CeilDiv(field.centres.rows + 1, blocks);
  }

  explicit Block(const Field& field)
      : field_(field),
        capacity_(Capacity(field)),
        // Long rows get an extra cache line, or they would compete for the same cache sets.
        stride_(PadToLanes(field.features.cols) + (field.features.cols >= 128 ? 16 : 0)),
        sums_(field.kernel_size * capacity_ * stride_),
        owners_(field.kernel_size * capacity_) {}

  template <class Neighbors>
  void Gather(const Neighbors& neighbors, int64_t begin, int64_t end) {
    begin_ = begin;
    end_ = end;
    std::fill_n(counts_, kMostKernelPoints, 0);
    for (int64_t centre = begin; centre < end; ++centre) GatherOne(centre, neighbors[centre]);
  }

  // Writes the block's rows of y: the sum over kernel points of sums * weights.
  void Multiply(Floats weights, bool transposed, Matrix<float> y) const {
    const int64_t stride = PadToLanes(y.cols);
    const Buffer memory((end_ - begin_) * stride);
    const Matrix<float> totals{memory.data(), end_ - begin_, stride};
    std::fill_n(totals.data, totals.size(), 0.f);
    const int64_t rows = weights.rows / field_.kernel_size;
    Multiplier multiplier;
    for (int k = 0; k < field_.kernel_size; ++k) {
      if (!counts_[k]) continue;
      const Factor own{weights.Rows(k * rows, (k + 1) * rows), transposed};
      const int32_t* owners = &owners_[k * capacity_];
      multiplier.Multiply(Sums(k), own, 0, y.cols,
                          [=](int64_t row, int64_t col, Vec product, bool) {
                            float* total = totals[owners[row]] + col;
                            Store(total, Load(total) + product);
                          });
    }
    for (int64_t i = 0; i < totals.rows; ++i) {
      ForEachVec(y.cols,
                 [&](int64_t c, int64_t n) { Store(y[begin_ + i] + c, Load(totals[i] + c), n); });
    }
  }

  // Adds the block's share of x^T * sums for one kernel point.
  void AddWeightGradient(int k, Floats x, Matrix<float> d_weights) const {
    const int32_t* owners = &owners_[k * capacity_];
    const Floats own = x.Rows(begin_, end_);
    AddOuterProducts([=](int64_t row) { return own[owners[row]]; }, Sums(k), d_weights,
                     d_weights.cols);
  }

 private:
  Matrix<float> Sums(int k) const {
    return {sums_.data() + k * capacity_ * stride_, counts_[k], stride_};
  }

  void GatherOne(int64_t centre, IndexRange neighbors) {
    const Field& f = field_;
    const size_t pairs = neighbors.size() * kMostKernelPoints + kLanes;
    if (squares_.size() < pairs) squares_.resize(pairs), hits_.resize(pairs);
    float* squares = squares_.data();

    // List the (neighbour, kernel point) pairs that are closer than the extent.
    int32_t* hits_end = hits_.data();
    uint32_t occupied = 0;
    const float cx = f.centres[centre][0], cy = f.centres[centre][1], cz = f.centres[centre][2];
    const float bound = f.extent * f.extent, inverse_extent = 1 / f.extent;
    const int kernel_size = f.kernel_size;
    for (int64_t n = 0; n < neighbors.size(); ++n) {
      if (neighbors.first[n] == f.sources.rows) continue;
      const float* source = f.sources[neighbors.first[n]];
      const float x = source[0] - cx, y = source[1] - cy, z = source[2] - cz;
      for (int k = 0; k < kernel_size; k += kLanes) {
        const Vec dx = x - Load(f.kernel[0] + k), dy = y - Load(f.kernel[1] + k),
                  dz = z - Load(f.kernel[2] + k);
        const Vec square = dx * dx + dy * dy + dz * dz;
        const uint32_t near = Bits(square < bound);
        Store(squares + n * kMostKernelPoints + k, square);
        hits_end = AppendSetLanes(near, n * kMostKernelPoints + k, hits_end);
        occupied |= near << k;
      }
    }

    // Open a row for each kernel point that has a pair.
    const int64_t channels = f.features.cols;
    float* rows[kMostKernelPoints];
    for (; occupied; occupied &= occupied - 1) {
      const int k = __builtin_ctz(occupied);
      const int64_t slot = k * capacity_ + counts_[k]++;
      owners_[slot] = centre - begin_;
      float* row = rows[k] = sums_.data() + slot * stride_;
      ForEachVec(channels, [=](int64_t c, int64_t) { Store(row + c, Vec{}); });
    }

    for (const uint32_t hit : IndexRange{hits_.data(), hits_end}) {
      const float influence = 1 - std::sqrt(squares[hit]) * inverse_extent;
      const float* from = f.features[neighbors.first[hit / kMostKernelPoints]];
      float* row = rows[hit % kMostKernelPoints];
      ForEachVec(channels, [=](int64_t c, int64_t n) {
        Store(row + c, Load(row + c) + influence * Load(from + c, n));
      });
    }
  }

  const Field& field_;
  int64_t capacity_, stride_;
  int64_t begin_ = 0, end_ = 0;
  Buffer sums_;
  std::vector<int32_t> owners_;  // For each row of sums, its centre within the block.
  int64_t counts_[kMostKernelPoints];
  std::vector<float> squares_;
  std::vector<int32_t> hits_;
};

}  // namespace

void KPConv(const KPConvGeometry& geometry, Floats x, Floats weights, Matrix<float> y,
            const ParallelFor& parallel) {
  const Field field(geometry.queries, geometry.supports, x, geometry, 1);
  ForEachPiece(parallel, y.rows, Block::Capacity(field), [&](int64_t begin, int64_t end) {
    Block block(field);
    block.Gather(geometry.neighbors, begin, end);
    block.Multiply(weights, false, y);
  });
}

void KPConvGrad(const KPConvGeometry& geometry, Floats x, Floats weights, Floats d_y,
                Matrix<float> d_x, Matrix<float> d_weights, const ParallelFor& parallel) {
  const Field field(geometry.supports, geometry.queries, d_y, geometry, -1);
  const TransposedTable readers(geometry.neighbors);
  if (!x.rows) std::fill_n(d_weights.data, d_weights.size(), 0.f);

  // A round fills some blocks, a thread each, and then adds them to the weights' gradient, a
  // thread per kernel point. So that gradient needs no copy per thread.
  constexpr int64_t kBlocksPerRound = 32;
  const int64_t capacity = Block::Capacity(field), total = CeilDiv(x.rows, capacity);
  std::vector<Block> blocks;
  while (int64_t(blocks.size()) < std::min(total, kBlocksPerRound)) blocks.emplace_back(field);
  for (int64_t first = 0; first < total; first += kBlocksPerRound) {
    const int64_t count = std::min(kBlocksPerRound, total - first);
    parallel(count, [&](int64_t i) {
      const int64_t begin = (first + i) * capacity;
      blocks[i].Gather(readers, begin, std::min(begin + capacity, x.rows));
      blocks[i].Multiply(weights, true, d_x);
    });
    parallel(field.kernel_size, [&](int64_t k) {
      const Matrix<float> own = d_weights.Rows(k * x.cols, (k + 1) * x.cols);
      if (first == 0) std::fill_n(own.data, own.size(), 0.f);
      for (int64_t i = 0; i < count; ++i) blocks[i].AddWeightGradient(k, x, own);
    });
  }
}

}  // namespace jsenet
