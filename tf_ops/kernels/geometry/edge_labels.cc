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

std::vector<int32_t> CellLabels(const Cells& cells, const int32_t* labels) {
  std::vector<int32_t> merged(cells.count(), kUnlabelled);
  for (int64_t cell = 0; cell < cells.count(); ++cell) {
    for (int32_t i = cells.starts[cell]; i < cells.starts[cell + 1]; ++i) {
      merged[cell] = Merge(merged[cell], labels[cells.order[i]]);
    }
  }
  return merged;
}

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
  for (int64_t i = 0; i < clouds.total_points(); ++i) {
    Require(labels[i] >= kUnconsidered && labels[i] < edge_classes.cols,
            "labels must lie between -2 and the last class");
  }
  std::fill_n(edge_classes.data, edge_classes.size(), false);
  std::fill_n(is_edge, clouds.total_points(), false);

  std::vector<Cells> cells(clouds.count());
  std::vector<std::vector<int32_t>> cell_labels(clouds.count());
  parallel(clouds.count(), [&](int64_t i) {
    cells[i] = Cells(Lattice(radius * kSearchMargin, {clouds[i]}), clouds[i]);
    cell_labels[i] = CellLabels(cells[i], labels + clouds.start(i));
  });

  ForEachCellRange(cells, parallel, [&](int64_t cloud, int64_t begin, int64_t end) {
    const Cells& own = cells[cloud];
    const int64_t start = clouds.start(cloud);
    Surroundings surroundings(own, own.keys[begin]);
    Candidates found;
    for (int64_t cell = begin; cell < end; ++cell) {
      // Most cells lie well inside one class, and need no distances at all.
      const auto& runs = surroundings.Around(own.keys[cell]);
      int32_t merged = kUnlabelled;
      for (auto run : runs) {
        for (int32_t i = run.begin; i < run.end; ++i) merged = Merge(merged, cell_labels[cloud][i]);
      }
      if (merged != kMixed) continue;

      found.Gather(own, clouds[cloud], runs);
      for (int32_t i = own.starts[cell]; i < own.starts[cell + 1]; ++i) {
        const int64_t point = start + own.order[i];
        if (labels[point] == kUnlabelled) continue;
        const int32_t hits = found.Search(clouds[cloud][own.order[i]], radius);
        is_edge[point] = MarkClasses(found, hits, labels + start, edge_classes[point]);
      }
    }
  });
}

}  // namespace jsenet
