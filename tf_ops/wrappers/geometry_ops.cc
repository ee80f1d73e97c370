// TensorFlow ops for kernels/geometry.
#include "wrappers/any_device.h"

namespace jsenet {
namespace {

#define SEARCH_INPUTS                \
  Input("queries: float")            \
      .Input("query_lengths: int32") \
      .Input("supports: float")      \
      .Input("support_lengths: int32")

// The last input is the width of the table.
absl::Status TableShape(InferenceContext* c) {
  TF_RETURN_IF_ERROR(CheckShapes(c, {{kAny, 3}, {kAny}, {kAny, 3}, {kAny}, {}}));
  DimensionHandle width;
  TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(c->num_inputs() - 1, &width));
  c->set_output(0, c->Matrix(c->Dim(c->input(0), 0), width));
  return absl::OkStatus();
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
JSENET_REGISTER_CPU(GridSubsample, <OnThreads>);

REGISTER_OP("JsenetRadiusNeighbors")
    .SEARCH_INPUTS.Input("radius: float")
    .Input("limit: int32")
    .Output("neighbors: int32")
    .SetShapeFn(TableShape);
JSENET_REGISTER_CPU(RadiusNeighbors, <OnThreads>);

REGISTER_OP("JsenetKnn")
    .SEARCH_INPUTS.Input("k: int32")
    .Output("neighbors: int32")
    .SetShapeFn(TableShape);
JSENET_REGISTER_CPU(Knn, <OnThreads>);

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
