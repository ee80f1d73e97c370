#include <utility>

#include "kernels/geometry/candidates.h"
#include "kernels/geometry/geometry.h"

namespace jsenet {
namespace {

constexpr int kMostRanked = 96;

// Sorts few hits by counting, for each, those that are nearer: quadratic, but free of branches.
// `sorted` gets their rows.
void RankHits(const Candidates& found, int32_t hits, int32_t* sorted) {
  float squares[kMostRanked + 2 * kLanes];
  int32_t ranks[kMostRanked + 2 * kLanes];
  for (int32_t i = 0; i < hits; ++i) squares[i] = found.square(i);
  for (int i = 0; i < 2; ++i) Store(squares + hits + i * kLanes, Vec{});
  for (int32_t first = 0; first < hits; first += 2 * kLanes) {
    const Vec own[2] = {Load(squares + first), Load(squares + first + kLanes)};
    IntVec nearer[2] = {};
    for (int32_t other = 0; other < hits; ++other) {
      for (int i = 0; i < 2; ++i) nearer[i] -= squares[other] < own[i];
    }
    std::memcpy(ranks + first, nearer, sizeof nearer);
  }
  std::fill_n(sorted, hits, -1);
  for (int32_t i = 0; i < hits; ++i) {
    // Hits at one distance share a rank and the places after it. The lower row goes first.
    int32_t place = ranks[i], row = found.row(i);
    for (; sorted[place] >= 0; ++place) {
      if (sorted[place] > row) std::swap(sorted[place], row);
    }
    sorted[place] = row;
  }
}

// Writes the rows of the `kept` nearest hits, nearest first.
void KeepNearest(const Candidates& found, int32_t hits, int32_t kept, int32_t* rows) {
  const auto hit = [&](int32_t i) { return std::pair(found.square(i), found.row(i)); };
  if (kept == 1) {
    auto nearest = hit(0);
    for (int32_t i = 1; i < hits; ++i) nearest = std::min(nearest, hit(i));
    rows[0] = nearest.second;
  } else if (hits <= kMostRanked) {
    int32_t sorted[kMostRanked];
    RankHits(found, hits, sorted);
    std::copy_n(sorted, kept, rows);
  } else {
    std::vector<std::pair<float, int32_t>> all(hits);
    for (int32_t i = 0; i < hits; ++i) all[i] = hit(i);
    std::partial_sort(all.begin(), all.begin() + kept, all.end());
    for (int32_t i = 0; i < kept; ++i) rows[i] = all[i].second;
  }
}

}  // namespace

void RadiusNeighbors(const Clouds& queries, const Clouds& supports, float radius,
                     Matrix<int32_t> table, const ParallelFor& parallel) {
  RequirePaired(queries, supports);
  queries.Check();
  supports.Check();
  std::vector<Cells> query_cells(queries.count()), support_cells(queries.count());
  parallel(2 * queries.count(), [&](int64_t task) {
    const int64_t i = task / 2;
    const Lattice lattice(radius * kSearchMargin, {queries[i], supports[i]});
    (task % 2 ? query_cells : support_cells)[i] =
        Cells(lattice, (task % 2 ? queries : supports)[i]);
  });

  ForEachCellRange(query_cells, parallel, [&](int64_t cloud, int64_t begin, int64_t end) {
    const Cells& own = query_cells[cloud];
    const int32_t first_support = supports.start(cloud), padding = supports.total_points();
    Surroundings surroundings(support_cells[cloud], own.keys[begin]);
    Candidates found;
    for (int64_t cell = begin; cell < end; ++cell) {
      found.Gather(support_cells[cloud], supports[cloud], surroundings.Around(own.keys[cell]));
      for (int32_t i = own.starts[cell]; i < own.starts[cell + 1]; ++i) {
        const int32_t hits = found.Search(queries[cloud][own.order[i]], radius);
        const int32_t kept = std::min<int64_t>(hits, table.cols);
        int32_t* row = table[queries.start(cloud) + own.order[i]];
        KeepNearest(found, hits, kept, row);
        for (int64_t j = 0; j < table.cols; ++j) {
          row[j] = j < kept ? row[j] + first_support : padding;
        }
      }
    }
  });
}

}  // namespace jsenet
