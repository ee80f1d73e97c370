// TensorFlow ops for kernels/geometry.
#include "kernels/geometry/geometry.h"
#include "wrappers/call.h"

namespace jsenet {
namespace {

Clouds InputClouds(const Call& call, const char* points, const char* lengths) {
  return Clouds(call.Input(points, {kAny, 3}), call.Input<int32_t>(lengths, {kAny}));
}

REGISTER_OP("JsenetGridSubsample")
    .Input("points: float")
    .Input("lengths: int32")
    .Input("grid_size: float")
    .Output("barycentres: float")
    .Output("voxel_lengths: int32")
    .Output("voxels: int32")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckShapes(c, {{kAny, 3}, {kAny}, {}}));
      c->set_output(0, c->Matrix(c->UnknownDim(), 3));
      c->set_output(1, c->Vector(c->Dim(c->input(1), 0)));
      c->set_output(2, c->Vector(c->Dim(c->input(0), 0)));
      return absl::OkStatus();
    });

void RunGridSubsample(const Call& call) {
  const Clouds clouds = InputClouds(call, "points", "lengths");
  GridSubsample(
      clouds, call.Positive("grid_size"), [&](int64_t count) { return call.Output(0, {count, 3}); },
      call.Output<int32_t>(1, {clouds.count()}).data,
      call.Output<int32_t>(2, {clouds.total_points()}).data, call.Threads());
}
JSENET_REGISTER_CPU(GridSubsample);

REGISTER_OP("JsenetRadiusNeighbors")
    .Input("queries: float")
    .Input("query_lengths: int32")
    .Input("supports: float")
    .Input("support_lengths: int32")
    .Input("radius: float")
    .Input("limit: int32")
    .Output("neighbors: int32")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckShapes(c, {{kAny, 3}, {kAny}, {kAny, 3}, {kAny}, {}, {}}));
      DimensionHandle limit;
      TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(5, &limit));
      c->set_output(0, c->Matrix(c->Dim(c->input(0), 0), limit));
      return absl::OkStatus();
    });

void RunRadiusNeighbors(const Call& call) {
  const Clouds queries = InputClouds(call, "queries", "query_lengths");
  const Clouds supports = InputClouds(call, "supports", "support_lengths");
  const int64_t limit = call.Positive<int32_t>("limit");
  RadiusNeighbors(queries, supports, call.Positive("radius"),
                  call.Output<int32_t>(0, {queries.total_points(), limit}), call.Threads());
}
JSENET_REGISTER_CPU(RadiusNeighbors);

REGISTER_OP("JsenetSampleMesh")
    .Input("vertices: float")
    .Input("triangles: int32")
    .Input("spacing: float")
    .Output("points: float")
    .Output("corners: int32")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckShapes(c, {{kAny, 3}, {kAny, 3}, {}}));
      c->set_output(0, c->Matrix(c->UnknownDim(), 3));
      c->set_output(1, c->Vector(c->UnknownDim()));
      return absl::OkStatus();
    });

void RunSampleMesh(const Call& call) {
  const auto allocate = [&](int64_t count) {
    return MeshSamples{call.Output(0, {count, 3}), call.Output<int32_t>(1, {count}).data};
  };
  SampleMesh(call.Input("vertices", {kAny, 3}), call.Input<int32_t>("triangles", {kAny, 3}),
             call.Positive("spacing"), allocate, call.Threads());
}
JSENET_REGISTER_CPU(SampleMesh);

REGISTER_OP("JsenetEdgeLabels")
    .Input("points: float")
    .Input("lengths: int32")
    .Input("labels: int32")
    .Input("radius: float")
    .Input("num_classes: int32")
    .Output("edge_classes: bool")
    .Output("is_edge: bool")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckShapes(c, {{kAny, 3}, {kAny}, {kAny}, {}, {}}));
      DimensionHandle classes;
      TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(4, &classes));
      c->set_output(0, c->Matrix(c->Dim(c->input(0), 0), classes));
      c->set_output(1, c->Vector(c->Dim(c->input(0), 0)));
      return absl::OkStatus();
    });

void RunEdgeLabels(const Call& call) {
  const Clouds clouds = InputClouds(call, "points", "lengths");
  const int64_t points = clouds.total_points(), classes = call.Positive<int32_t>("num_classes");
  EdgeLabels(clouds, call.Input<int32_t>("labels", {points}).data, call.Positive("radius"),
             call.Output<bool>(0, {points, classes}), call.Output<bool>(1, {points}).data,
             call.Threads());
}
JSENET_REGISTER_CPU(EdgeLabels);

}  // namespace
}  // namespace jsenet
