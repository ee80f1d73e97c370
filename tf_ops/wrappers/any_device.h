// The ops that have kernels for both the CPU and the GPU. On(call) is where a kernel runs.
#pragma once

#include "kernels/geometry/geometry.h"
#include "kernels/layers/layers.h"
#include "wrappers/call.h"

namespace jsenet {

inline Clouds InputClouds(const Call& call, const char* points, const char* lengths) {
  return Clouds(call.Input(points, {kAny, 3}), call.Input<int32_t>(lengths, {kAny}));
}

inline Floats InputFeatures(const Call& call) { return call.Input("features", {kAny, kAny}); }

inline Table InputTable(const Call& call, int64_t queries, int64_t supports) {
  const auto indices = call.Input<int32_t>("neighbors", {queries, kAny});
  return Table(indices, supports, call.Flag("first_only") ? 1 : indices.cols);
}

inline KPConvGeometry InputGeometry(const Call& call) {
  const Floats queries = call.Input("queries", {kAny, 3});
  const Floats supports = call.Input("supports", {kAny, 3});
  const Floats kernel_points = call.Input("kernel_points", {kAny, 3});
  Require(kernel_points.rows > 0 && kernel_points.rows <= kMostKernelPoints,
          "there must be 1 to 32 kernel points");
  return {queries, supports, InputTable(call, queries.rows, supports.rows), kernel_points,
          call.Positive("extent")};
}

template <auto On>
void RunGridSubsample(const Call& call) {
  const Clouds clouds = InputClouds(call, "points", "lengths");
  GridSubsample(
      clouds, call.Positive("grid_size"), [&](int64_t count) { return call.Output(0, {count, 3}); },
      call.Output<int32_t>(1, {clouds.count()}).data,
      call.Output<int32_t>(2, {clouds.total_points()}).data, On(call));
}

template <auto On>
void RunRadiusNeighbors(const Call& call) {
  const Clouds queries = InputClouds(call, "queries", "query_lengths");
  const int64_t limit = call.Positive<int32_t>("limit");
  RadiusNeighbors(queries, InputClouds(call, "supports", "support_lengths"),
                  call.Positive("radius"), call.Output<int32_t>(0, {queries.total_points(), limit}),
                  On(call));
}

template <auto On>
void RunKnn(const Call& call) {
  const Clouds queries = InputClouds(call, "queries", "query_lengths");
  Knn(queries, InputClouds(call, "supports", "support_lengths"),
      call.Output<int32_t>(0, {queries.total_points(), call.Positive<int32_t>("k")}), On(call));
}

template <auto On>
void RunSumsAtQueries(const Call& call) {
  const KPConvGeometry g = InputGeometry(call);
  const Floats x = call.Input("features", {g.supports.rows, kAny});
  SumsAtQueries(g, x, call.Output(0, {g.queries.rows, g.kernel_points.rows, x.cols}), On(call));
}

template <auto On>
void RunSumsAtSupports(const Call& call) {
  const KPConvGeometry g = InputGeometry(call);
  const Floats x = call.Input("features", {g.queries.rows, kAny});
  SumsAtSupports(g, x, call.Output(0, {g.supports.rows, g.kernel_points.rows, x.cols}), On(call));
}

template <auto On>
void RunNeighborMax(const Call& call) {
  const Floats x = InputFeatures(call);
  const Table table = InputTable(call, kAny, x.rows);
  NeighborMax(table, x, call.Output(0, {table.queries(), x.cols}), On(call));
}

template <auto On>
void RunNeighborMaxGrad(const Call& call) {
  const Floats x = InputFeatures(call), y = call.Input("output", {kAny, x.cols});
  NeighborMaxGrad(InputTable(call, y.rows, x.rows), x, y, call.Input("d_output", {y.rows, y.cols}),
                  call.Output(0, {x.rows, x.cols}), On(call));
}

template <auto On>
void RunNeighborMean(const Call& call) {
  const Floats x = InputFeatures(call);
  const Table table = InputTable(call, kAny, x.rows);
  NeighborMean(table, x, call.Output(0, {table.queries(), x.cols}), On(call));
}

template <auto On>
void RunNeighborMeanGrad(const Call& call) {
  const Floats d_y = call.Input("d_output", {kAny, kAny});
  const Matrix<float> d_x = call.Output(0, {call.Scalar<int32_t>("supports"), d_y.cols});
  NeighborMeanGrad(InputTable(call, d_y.rows, d_x.rows), d_y, d_x, On(call));
}

inline ParallelFor OnThreads(const Call& call) { return call.Threads(); }

}  // namespace jsenet
