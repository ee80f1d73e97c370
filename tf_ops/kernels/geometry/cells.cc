#include "kernels/geometry/cells.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/geometry/geometry.h"

namespace jsenet {
namespace {

// A stable radix sort of `keys`, which moves `rows` along.
void SortByKey(std::vector<int64_t>& keys, std::vector<int32_t>& rows) {
  constexpr int kBits = 11, kMask = (1 << kBits) - 1;
  int64_t used_bits = 0;
  for (int64_t key : keys) used_bits |= key;
  std::vector<int64_t> next_keys(keys.size());
  std::vector<int32_t> next_rows(rows.size());
  for (int shift = 0; shift < 63 && used_bits >> shift; shift += kBits) {
    std::array<int32_t, kMask + 2> places{};
    for (int64_t key : keys) ++places[(key >> shift & kMask) + 1];
    std::partial_sum(places.begin(), places.end(), places.begin());
    for (size_t i = 0; i < keys.size(); ++i) {
      const int32_t place = places[keys[i] >> shift & kMask]++;
      next_keys[place] = keys[i];
      next_rows[place] = rows[i];
    }
    keys.swap(next_keys);
    rows.swap(next_rows);
  }
}

}  // namespace

Clouds::Clouds(Floats points, Matrix<const int32_t> lengths) : points_(points), starts_{0} {
  for (int64_t i = 0; i < lengths.size(); ++i) {
    Require(lengths.data[i] >= 0, "lengths must not be negative");
    starts_.push_back(starts_.back() + lengths.data[i]);
  }
  Require(starts_.back() == points.rows, "lengths must add up to the number of points");
}

void Clouds::Check() const {
  int not_finite = 0;
  for (int64_t i = 0; i < points_.size(); ++i) not_finite |= !std::isfinite(points_.data[i]);
  Require(!not_finite, "points must be finite");
}

Lattice::Lattice(double cell_size, std::initializer_list<Floats> clouds) : cell_size_(cell_size) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  float low[3] = {kInfinity, kInfinity, kInfinity}, high[3] = {-kInfinity, -kInfinity, -kInfinity};
  for (Floats points : clouds) {
    for (int64_t i = 0; i < points.rows; ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        low[axis] = std::min(low[axis], points[i][axis]);
        high[axis] = std::max(high[axis], points[i][axis]);
      }
    }
  }
  if (low[0] > high[0]) return;
  double cells = 1;
  for (int axis = 0; axis < 3; ++axis) {
    first_[axis] = std::floor(low[axis] / cell_size);
    const double extent = std::floor(high[axis] / cell_size) - first_[axis] + 3;
    cells *= extent;
    Require(cells < 0x1p62, "points span too many cells of this size");
    extent_[axis] = extent;
  }
}

Cells::Cells(const Lattice& lattice, Floats points) : order(points.rows) {
  std::vector<int64_t> point_keys(points.rows);
  for (int64_t i = 0; i < points.rows; ++i) point_keys[i] = lattice.Key(points[i]);
  std::iota(order.begin(), order.end(), 0);
  SortByKey(point_keys, order);
  for (int64_t i = 0; i < points.rows; ++i) {
    if (i > 0 && point_keys[i] == point_keys[i - 1]) continue;
    keys.push_back(point_keys[i]);
    starts.push_back(i);
  }
  keys.push_back(std::numeric_limits<int64_t>::max());
  starts.push_back(points.rows);
  for (int i = 0; i < 9; ++i) column_steps[i] = lattice.Step(i / 3 - 1, i % 3 - 1);
}

Surroundings::Surroundings(const Cells& cells, int64_t first_key) : cells_(cells) {
  for (int i = 0; i < 9; ++i) {
    const int64_t lowest = first_key + cells.column_steps[i] - 1;
    const auto found = std::lower_bound(cells.keys.begin(), cells.keys.end(), lowest);
    runs_[i].begin = runs_[i].end = found - cells.keys.begin();
  }
}

const std::array<Surroundings::Run, 9>& Surroundings::Around(int64_t key) {
  const int64_t* keys = cells_.keys.data();
  for (int i = 0; i < 9; ++i) {
    const int64_t middle = key + cells_.column_steps[i];
    int32_t cell = runs_[i].begin;
    // Steps without a branch cover the usual case; the loop does the rest.
    cell += keys[cell] < middle - 1;
    cell += keys[cell] < middle - 1;
    while (keys[cell] < middle - 1) ++cell;
    runs_[i].begin = cell;
    for (int dz = 0; dz < 3; ++dz) cell += keys[cell] <= middle + 1;
    runs_[i].end = cell;
  }
  return runs_;
}

void ForEachCellRange(const std::vector<Cells>& clouds, const ParallelFor& parallel,
                      const std::function<void(int64_t, int64_t, int64_t)>& work) {
  constexpr int64_t kPiece = 128;
  std::vector<std::array<int64_t, 2>> pieces;
  for (int64_t cloud = 0; cloud < int64_t(clouds.size()); ++cloud) {
    for (int64_t at = 0; at < clouds[cloud].count(); at += kPiece) pieces.push_back({cloud, at});
  }
  parallel(pieces.size(), [&](int64_t i) {
    const auto [cloud, begin] = pieces[i];
    work(cloud, begin, std::min(begin + kPiece, clouds[cloud].count()));
  });
}

}  // namespace jsenet
