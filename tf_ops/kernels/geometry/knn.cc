// k nearest neighbours on a k-d tree, as no radius suggests a size for cells.
#include <array>
#include <tuple>

#include "kernels/geometry/geometry.h"
#include "kernels/geometry/nearest.h"

namespace jsenet {
namespace {

// Node n halves its range of the entries between the nodes 2n and 2n + 1. The root is node 1.
class Tree {
 public:
  Tree() = default;
  Tree(Floats points, int32_t first_row) : nodes_(4 * (points.rows / kLeafSize + 1)) {
    for (int32_t i = 0; i < points.rows; ++i) {
      entries_.push_back({{points[i][0], points[i][1], points[i][2]}, first_row + i});
    }
    if (points.rows) Build(1, 0, points.rows);
  }

  void Search(const float* query, Nearest& nearest) const {
    Visit(1, 0, entries_.size(), 0, query, nearest);
  }

 private:
  static constexpr int64_t kLeafSize = 24;

  struct Entry {
    float point[3];
    int32_t row;
  };
  struct Node {
    int axis;
    float split;
    int32_t lowest_row;  // With it, a heap of duplicates is not searched to its end.
  };

  void Build(int64_t node, int64_t begin, int64_t end) {
    const auto first = entries_.begin() + begin, last = entries_.begin() + end;
    Entry low = *first, high = *first;
    std::for_each(first, last, [&](const Entry& entry) {
      low.row = std::min(low.row, entry.row);
      for (int axis = 0; axis < 3; ++axis) {
        low.point[axis] = std::min(low.point[axis], entry.point[axis]);
        high.point[axis] = std::max(high.point[axis], entry.point[axis]);
      }
    });
    nodes_[node].lowest_row = low.row;
    if (end - begin <= kLeafSize) return;

    std::array<float, 3> sides;
    for (int axis = 0; axis < 3; ++axis) sides[axis] = high.point[axis] - low.point[axis];
    const int axis = std::max_element(sides.begin(), sides.end()) - sides.begin();
    const int64_t middle = (begin + end) / 2;
    std::nth_element(first, entries_.begin() + middle, last, [=](const Entry& a, const Entry& b) {
      return std::tie(a.point[axis], a.row) < std::tie(b.point[axis], b.row);
    });
    nodes_[node] = {axis, entries_[middle].point[axis], low.row};
    Build(2 * node, begin, middle);
    Build(2 * node + 1, middle, end);
  }

  // No entry of the node has a squared distance below `least`.
  void Visit(int64_t node, int64_t begin, int64_t end, float least, const float* query,
             Nearest& nearest) const {
    if (!nearest.Takes(Rank(least, nodes_[node].lowest_row))) return;
    if (end - begin <= kLeafSize) {
      for (int64_t i = begin; i < end; ++i) {
        nearest.Offer(Rank(SquaredDistance(query, entries_[i].point), entries_[i].row));
      }
      return;
    }
    const float gap = query[nodes_[node].axis] - nodes_[node].split;
    const int64_t bounds[] = {begin, (begin + end) / 2, end}, near = gap > 0, far = !near;
    Visit(2 * node + near, bounds[near], bounds[near + 1], least, query, nearest);
    Visit(2 * node + far, bounds[far], bounds[far + 1], std::max(least, gap * gap), query, nearest);
  }

  std::vector<Entry> entries_;
  std::vector<Node> nodes_;
};

}  // namespace

void Knn(const Clouds& queries, const Clouds& supports, Matrix<int32_t> table,
         const ParallelFor& parallel) {
  RequirePaired(queries, supports);
  queries.Check();
  supports.Check();
  std::vector<Tree> trees(supports.count());
  parallel(trees.size(), [&](int64_t i) { trees[i] = Tree(supports[i], supports.start(i)); });

  ForEachPiece(parallel, table.rows, 512, [&](int64_t begin, int64_t end) {
    std::vector<uint64_t> ranks(std::min(table.cols, supports.total_points()));
    for (int64_t row = begin; row < end; ++row) {
      Nearest nearest(ranks.data(), 1, table.cols);
      const int64_t cloud = CountUpTo(queries.starts().data(), queries.count(), row) - 1;
      trees[cloud].Search(queries.points()[row], nearest);
      nearest.Write(table[row], supports.total_points());
    }
  });
}

}  // namespace jsenet
