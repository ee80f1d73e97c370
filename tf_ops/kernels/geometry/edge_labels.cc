#include "kernels/geometry/candidates.h"
#include "kernels/geometry/geometry.h"

namespace jsenet {
namespace {

constexpr int32_t kUnlabelled = -1, kUnconsidered = -2;
constexpr int32_t kMixed = -3;  // Stands for a set of points with more than one label.

// The label of the union of two sets of points.
int32_t Merge(int32_t a, int32_t b) {
  if (a == kUnlabelled) return b;
  return b == kUnlabelled || a == b ? a : kMixed;
}

// The points of a cloud that may have another label within the radius. Most points lie well inside
// one class. They are no edges and, by symmetry, make none, so they need no sorting or distances.
struct Suspects {
  Suspects(Floats cloud, const int32_t* cloud_labels, float radius, const ParallelFor& parallel) {
    // A ball touches at most 2 x 2 x 2 of these cells. If the table is smaller than the lattice,
    // cells share its entries, which only makes more suspects.
    const double reach = radius * kSearchMargin;
    const Lattice lattice(2 * reach, {cloud});
    int64_t size = 1;
    while (size < std::min({lattice.size(), 8 * cloud.rows, int64_t(1) << 30})) size *= 2;
    std::vector<int32_t> table(size, kUnlabelled);
    const Buffer<uint32_t> own(cloud.rows), lowest(cloud.rows);
    const uint32_t mask = size - 1;
    constexpr int64_t kPiece = 16384;

    ForEachPiece(parallel, cloud.rows, kPiece, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto keys = lattice.KeyAndLowestCorner(cloud[i]);
        own.data()[i] = keys[0] & mask;
        lowest.data()[i] = keys[1] & mask;
      }
    });
    for (int64_t i = 0; i < cloud.rows; ++i) {
      table[own.data()[i]] = Merge(table[own.data()[i]], cloud_labels[i]);
    }
    std::vector<char> suspect(cloud.rows);
    ForEachPiece(parallel, cloud.rows, kPiece, [&](int64_t begin, int64_t end) {
      uint32_t steps[8];
      for (int i = 0; i < 8; ++i) steps[i] = lattice.Step(i / 4, i / 2 % 2) + i % 2;
      for (int64_t i = begin; i < end; ++i) {
        const int32_t label = cloud_labels[i];
        bool differs = false;
        for (uint32_t step : steps) {
          const int32_t other = table[(lowest.data()[i] + step) & mask];
          differs |= (other != label) & (other != kUnlabelled);
        }
        suspect[i] = differs & (label != kUnlabelled);
      }
    });
    for (int64_t i = 0; i < cloud.rows; ++i) {
      if (!suspect[i]) continue;
      rows.push_back(i);
      labels.push_back(cloud_labels[i]);
      coordinates.insert(coordinates.end(), cloud[i], cloud[i + 1]);
    }
  }

  Floats points() const { return {coordinates.data(), int64_t(rows.size()), 3}; }

  std::vector<int32_t> rows, labels;
  std::vector<float> coordinates;
};

// Says whether the hits differ in label, and if so marks their classes.
bool MarkClasses(const Candidates& found, int32_t hits, const int32_t* labels, bool* classes) {
  int32_t merged = kUnlabelled;
  for (int32_t i = 0; i < hits; ++i) merged = Merge(merged, labels[found.row(i)]);
  if (merged != kMixed) return false;
  for (int32_t i = 0; i < hits; ++i) {
    if (const int32_t label = labels[found.row(i)]; label >= 0) classes[label] = true;
  }
  return true;
}

}  // namespace

void EdgeLabels(const Clouds& clouds, const int32_t* labels, float radius,
                Matrix<bool> edge_classes, bool* is_edge, const ParallelFor& parallel) {
  clouds.Check();
  int unknown = 0;
  for (int64_t i = 0; i < clouds.total_points(); ++i) {
    unknown |= (labels[i] < kUnconsidered) | (labels[i] >= edge_classes.cols);
  }
  Require(!unknown, "labels must lie between -2 and the last class");
  std::fill_n(edge_classes.data, edge_classes.size(), false);
  std::fill_n(is_edge, clouds.total_points(), false);

  for (int64_t cloud = 0; cloud < clouds.count(); ++cloud) {
    const int64_t start = clouds.start(cloud);
    const Suspects suspects(clouds[cloud], labels + start, radius, parallel);
    const Floats points = suspects.points();
    const Cells cells(Lattice(radius * kSearchMargin, {points}), points);
    ForEachPiece(parallel, cells.count(), 128, [&](int64_t begin, int64_t end) {
      Surroundings surroundings(cells, cells.keys[begin]);
      Candidates found;
      for (int64_t cell = begin; cell < end; ++cell) {
        found.Gather(cells, points, surroundings.Around(cells.keys[cell]));
        for (int32_t i = cells.starts[cell]; i < cells.starts[cell + 1]; ++i) {
          const int64_t point = start + suspects.rows[cells.order[i]];
          const int32_t hits = found.Search(points[cells.order[i]], radius);
          is_edge[point] = MarkClasses(found, hits, suspects.labels.data(), edge_classes[point]);
        }
      }
    });
  }
}

}  // namespace jsenet
