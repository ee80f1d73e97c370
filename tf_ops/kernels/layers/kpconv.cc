// Sparse KPConv. About 7% of the influences are non-zero, and on a surface about half of a point's
// kernel points have none. For a block of points that fits in the cache, we sum the features under
// each kernel point that has any, and multiply only those sums by that kernel point's weights.
//
// The gradient is the same operation from the supports' side: on the transposed table, with the
// kernel mirrored and the weights transposed. Its sums also give the gradient of the weights.
#include <vector>

#include "kernels/layers/influences.h"
#include "kernels/layers/layers.h"
#include "kernels/layers/matmul.h"

namespace jsenet {
namespace {

// How the rows and columns of an output are shared out among tasks.
struct Layout {
  Layout(int64_t rows, int64_t inputs, int64_t outputs)
      : block_rows(EvenPiece(rows, inputs * outputs <= 4096 ? 96 : 192, 1)),
        blocks(CeilDiv(rows, block_rows)),
        // Few points with wide weights are split by columns, so that the weights are read once.
        strip_cols(blocks < 8 ? Multiplier::kPieceCols : std::max<int64_t>(outputs, 1)),
        strips(CeilDiv(outputs, strip_cols)),
        // Long rows get an extra cache line, or they would compete for the same cache sets.
        sum_cols(PadToLanes(inputs) + (inputs >= 128 ? 16 : 0)) {}

  int64_t block_rows, blocks, strip_cols, strips, sum_cols;
};

// One strip of columns of one block of the output, as kernel points add to it.
class Totals {
 public:
  Totals(const Layout& layout, int64_t block, int64_t strip, Matrix<float> y)
      : y_(y.Rows(block * layout.block_rows, std::min(y.rows, (block + 1) * layout.block_rows))),
        first_(strip * layout.strip_cols),
        cols_(std::min(layout.strip_cols, y.cols - first_)),
        memory_(y_.rows * PadToLanes(cols_)),
        totals_{memory_.data(), y_.rows, PadToLanes(cols_)} {
    std::fill_n(totals_.data, totals_.size(), 0.f);
  }

  void Add(Floats sums, const int32_t* owners, Factor weights) {
    if (!sums.rows) return;
    const auto add = [owners, totals = totals_, first = first_](int64_t row, int64_t col,
                                                                Vec product, bool) {
      float* total = totals[owners[row]] + (col - first);
      Store(total, Load(total) + product);
    };
    multiplier_.Multiply(sums, weights, first_, first_ + cols_, add);
  }

  void Write() const {
    for (int64_t i = 0; i < y_.rows; ++i) {
      ForEachVec(cols_,
                 [&](int64_t c, int64_t n) { Store(y_[i] + first_ + c, Load(totals_[i] + c), n); });
    }
  }

 private:
  Matrix<float> y_;
  int64_t first_, cols_;
  Buffer<> memory_;
  Matrix<float> totals_;
  Multiplier multiplier_;
};

template <class T>
Matrix<T> OfKernelPoint(Matrix<T> weights, int64_t k, int64_t inputs) {
  return weights.Rows(k * inputs, (k + 1) * inputs);
}

}  // namespace

void KPConv(const KPConvGeometry& geometry, Floats x, Floats weights, Matrix<float> y,
            const ParallelFor& parallel) {
  geometry.neighbors.Check();
  const Layout layout(y.rows, x.cols, y.cols);
  parallel(layout.blocks * layout.strips, [&](int64_t task) {
    const int64_t block = task / layout.strips, begin = block * layout.block_rows;
    const int64_t end = std::min(y.rows, begin + layout.block_rows);
    const Pairs pairs(geometry.queries, geometry.supports, geometry.neighbors, begin, end);
    const Buffer<> memory(layout.block_rows * layout.sum_cols);
    const Matrix<float> room{memory.data(), layout.block_rows, layout.sum_cols};
    const Buffer<int32_t> owners(layout.block_rows);
    Totals totals(layout, block, task % layout.strips, y);
    for (int64_t k = 0; k < geometry.kernel_points.rows; ++k) {
      const Floats sums =
          pairs.Sum(geometry.kernel_points[k], geometry.extent, x, room, owners.data());
      totals.Add(sums, owners.data(), {OfKernelPoint(weights, k, x.cols), false});
    }
    totals.Write();
  });
}

void KPConvGrad(const KPConvGeometry& geometry, Floats x, Floats weights, Floats d_y,
                Matrix<float> d_x, Matrix<float> d_weights, const ParallelFor& parallel) {
  const TransposedTable readers(geometry.neighbors);
  const Layout layout(x.rows, d_y.cols, x.cols);
  const int64_t kernel_size = geometry.kernel_points.rows, rows = layout.block_rows;
  if (!x.rows) std::fill_n(d_weights.data, d_weights.size(), 0.f);

  // A round keeps the sums of some blocks, which fill slot (block, kernel point). Then the weights'
  // gradient takes a task per kernel point, and so needs no copy per thread.
  const int64_t per_round =
      std::min(layout.blocks, std::clamp<int64_t>(2048 / (layout.sum_cols + 1), 8, 64));
  const Buffer<> memory(per_round * kernel_size * rows * layout.sum_cols);
  const Buffer<int32_t> owners(per_round * kernel_size * rows);
  std::vector<Floats> sums(per_round * kernel_size);
  const auto owners_of = [&](int64_t slot) { return owners.data() + slot * rows; };

  for (int64_t first = 0; first < layout.blocks; first += per_round) {
    const int64_t count = std::min(per_round, layout.blocks - first);
    const auto write_d_x = [&](int64_t i, int64_t strip) {
      Totals totals(layout, first + i, strip, d_x);
      for (int64_t k = 0, slot = i * kernel_size; k < kernel_size; ++k, ++slot) {
        totals.Add(sums[slot], owners_of(slot), {OfKernelPoint(weights, k, x.cols), true});
      }
      totals.Write();
    };
    parallel(count, [&](int64_t i) {
      const int64_t begin = (first + i) * rows, end = std::min(x.rows, begin + rows);
      const Pairs pairs(geometry.supports, geometry.queries, readers, begin, end);
      for (int64_t k = 0, slot = i * kernel_size; k < kernel_size; ++k, ++slot) {
        const float* point = geometry.kernel_points[k];
        const float mirrored[3] = {-point[0], -point[1], -point[2]};
        const Matrix<float> room{memory.data() + slot * rows * layout.sum_cols, rows,
                                 layout.sum_cols};
        sums[slot] = pairs.Sum(mirrored, geometry.extent, d_y, room, owners_of(slot));
      }
      if (layout.strips == 1) write_d_x(i, 0);
    });
    if (layout.strips > 1) {
      parallel(count * layout.strips, [&](int64_t task) { write_d_x(task % count, task / count); });
    }
    parallel(kernel_size, [&](int64_t k) {
      const Matrix<float> sum = OfKernelPoint(d_weights, k, x.cols);
      if (first == 0) std::fill_n(sum.data, sum.size(), 0.f);
      OuterProducts products;
      for (int64_t i = 0, slot = k; i < count; ++i, slot += kernel_size) {
        const float* block = x[(first + i) * rows];
        const int32_t* own = owners_of(slot);
        const auto left = [=, cols = x.cols](int64_t p) { return block + own[p] * cols; };
        const auto right = [rows = sums[slot]](int64_t p) { return rows[p]; };
        products.Add(sums[slot].rows, left, right, sum, sum.cols);
      }
    });
  }
}

}  // namespace jsenet
