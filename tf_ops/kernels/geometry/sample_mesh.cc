#include <array>
#include <cmath>

#include "kernels/geometry/geometry.h"

namespace jsenet {
namespace {

using Vector = std::array<double, 3>;

// A triangle as a corner and the two sides that leave it.
struct Triangle {
  Triangle(Floats vertices, const int32_t* corners) {
    for (int axis = 0; axis < 3; ++axis) {
      origin[axis] = vertices[corners[0]][axis];
      a[axis] = vertices[corners[1]][axis] - origin[axis];
      b[axis] = vertices[corners[2]][axis] - origin[axis];
    }
  }

  double Area() const {
    const double x = a[1] * b[2] - a[2] * b[1], y = a[2] * b[0] - a[0] * b[2],
                 z = a[0] * b[1] - a[1] * b[0];
    return std::sqrt(x * x + y * y + z * z) / 2;
  }

  Vector origin, a, b;
};

// The R2 sequence, which covers the unit square evenly, in 24 bits.
double Spread(int64_t index, int64_t step) { return ((index + 1) * step & 0xffffff) * 0x1p-24; }

}  // namespace

void SampleMesh(Floats vertices, Matrix<const int32_t> triangles, float spacing,
                const std::function<MeshSamples(int64_t)>& allocate, const ParallelFor& parallel) {
  for (int64_t i = 0; i < triangles.size(); ++i) {
    Require(triangles.data[i] >= 0 && triangles.data[i] < vertices.rows,
            "triangles must hold rows of the vertices");
  }
  std::vector<int64_t> starts{0};
  for (int64_t i = 0; i < triangles.rows; ++i) {
    const double count = std::ceil(Triangle(vertices, triangles[i]).Area() / spacing / spacing);
    Require(starts.back() + count < 5e8, "vertices must be finite and give under 5e8 samples");
    starts.push_back(starts.back() + count);
  }
  const MeshSamples samples = allocate(starts.back());

  ForEachPiece(parallel, triangles.rows, 256, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Triangle t(vertices, triangles[i]);
      for (int64_t row = starts[i]; row < starts[i + 1]; ++row) {
        double u = Spread(row, 12664745), v = Spread(row, 9560333);
        if (u + v > 1) u = 1 - u, v = 1 - v;
        double squares[3] = {};
        for (int axis = 0; axis < 3; ++axis) {
          const double offset = u * t.a[axis] + v * t.b[axis];
          samples.points[row][axis] = t.origin[axis] + offset;
          squares[0] += offset * offset;
          squares[1] += (offset - t.a[axis]) * (offset - t.a[axis]);
          squares[2] += (offset - t.b[axis]) * (offset - t.b[axis]);
        }
        samples.corners[row] = triangles[i][std::min_element(squares, squares + 3) - squares];
      }
    }
  });
}

}  // namespace jsenet
