// Kernels on positions. jsenet/ops/geometry.py defines what each one means.
#pragma once

#include <vector>

#include "kernels/common.h"

namespace jsenet {

// Several clouds stacked into one (N, 3) array.
class Clouds {
 public:
  // Throws unless the lengths add up to the points.
  Clouds(Floats points, Matrix<const int32_t> lengths);

  // Throws unless the points are finite.
  void Check() const;

  int64_t count() const { return starts_.size() - 1; }
  int64_t total_points() const { return points_.rows; }
  Floats points() const { return points_; }
  const std::vector<int64_t>& starts() const { return starts_; }
  int64_t start(int64_t cloud) const { return starts_[cloud]; }
  Floats operator[](int64_t cloud) const { return points_.Rows(start(cloud), start(cloud + 1)); }

 private:
  Floats points_;
  std::vector<int64_t> starts_;
};

inline void RequirePaired(const Clouds& queries, const Clouds& supports) {
  Require(queries.count() == supports.count(), "queries and supports need equally many clouds");
}

// Fills lengths (one per cloud) and voxels (one per point). The barycentres go to the memory that
// `allocate` returns for their number.
void GridSubsample(const Clouds& clouds, float grid_size,
                   const std::function<Matrix<float>(int64_t)>& allocate, int32_t* lengths,
                   int32_t* voxels, const ParallelFor& parallel);

// These two fill one row of `table` per query; its width is the limit.
void RadiusNeighbors(const Clouds& queries, const Clouds& supports, float radius,
                     Matrix<int32_t> table, const ParallelFor& parallel);

void Knn(const Clouds& queries, const Clouds& supports, Matrix<int32_t> table,
         const ParallelFor& parallel);

// Samples and their nearest corners go to the memory that `allocate` returns for their number.
struct MeshSamples {
  Matrix<float> points;
  int32_t* corners;
};
void SampleMesh(Floats vertices, Matrix<const int32_t> triangles, float spacing,
                const std::function<MeshSamples(int64_t)>& allocate, const ParallelFor& parallel);

// Fills edge_classes (points, classes) and is_edge (one per point).
void EdgeLabels(const Clouds& clouds, const int32_t* labels, float radius,
                Matrix<bool> edge_classes, bool* is_edge, const ParallelFor& parallel);

}  // namespace jsenet
