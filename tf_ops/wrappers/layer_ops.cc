// TensorFlow ops for kernels/layers. A gradient op takes the inputs of its forward op first.
#include "kernels/layers/layers.h"
#include "wrappers/call.h"

namespace jsenet {
namespace {

Floats InputFeatures(const Call& call) { return call.Input("features", {kAny, kAny}); }

Table InputTable(const Call& call, int64_t queries, int64_t supports) {
  return Table(call.Input<int32_t>("neighbors", {queries, kAny}), supports);
}

// The shape function of a gradient op: output i has the shape of input Inputs[i].
template <int... Inputs>
absl::Status ShapesOfInputs(InferenceContext* c) {
  int output = 0;
  (c->set_output(output++, c->input(Inputs)), ...);
  return absl::OkStatus();
}

// Dense layers.

#define DENSE_INPUTS Input("features: float").Input("weights: float")

REGISTER_OP("JsenetDense").DENSE_INPUTS.Output("output: float").SetShapeFn([](auto* c) {
  TF_RETURN_IF_ERROR(CheckShapes(c, {{kAny, kAny}, {kAny, kAny}}));
  c->set_output(0, c->Matrix(c->Dim(c->input(0), 0), c->Dim(c->input(1), 1)));
  return absl::OkStatus();
});

void RunDense(const Call& call) {
  const Floats x = InputFeatures(call), weights = call.Input("weights", {x.cols, kAny});
  Dense(x, weights, call.Output(0, {x.rows, weights.cols}), call.Threads());
}
JSENET_REGISTER_CPU(Dense);

REGISTER_OP("JsenetDenseGrad")
    .DENSE_INPUTS.Input("d_output: float")
    .Output("d_features: float")
    .Output("d_weights: float")
    .SetShapeFn(ShapesOfInputs<0, 1>);

void RunDenseGrad(const Call& call) {
  const Floats x = InputFeatures(call), weights = call.Input("weights", {x.cols, kAny});
  DenseGrad(x, weights, call.Input("d_output", {x.rows, weights.cols}),
            call.Output(0, {x.rows, x.cols}, 0), call.Output(1, {x.cols, weights.cols}),
            call.Threads());
}
JSENET_REGISTER_CPU(DenseGrad);

// KPConv.

#define KPCONV_INPUTS                \
  Input("features: float")           \
      .Input("weights: float")       \
      .Input("queries: float")       \
      .Input("supports: float")      \
      .Input("neighbors: int32")     \
      .Input("kernel_points: float") \
      .Input("extent: float")

struct KPConvInputs {
  Floats x, weights;
  KPConvGeometry geometry;
};

KPConvInputs InputKPConv(const Call& call) {
  const Floats x = InputFeatures(call), queries = call.Input("queries", {kAny, 3});
  const Floats kernel_points = call.Input("kernel_points", {kAny, 3});
  Require(kernel_points.rows > 0 && kernel_points.rows <= kMostKernelPoints,
          "there must be 1 to 32 kernel points");
  return {x,
          call.Input("weights", {kernel_points.rows, x.cols, kAny}),
          {queries, call.Input("supports", {x.rows, 3}), InputTable(call, queries.rows, x.rows),
           kernel_points, call.Positive("extent")}};
}

REGISTER_OP("JsenetKpconv").KPCONV_INPUTS.Output("output: float").SetShapeFn([](auto* c) {
  TF_RETURN_IF_ERROR(CheckShapes(
      c, {{kAny, kAny}, {kAny, kAny, kAny}, {kAny, 3}, {kAny, 3}, {kAny, kAny}, {kAny, 3}, {}}));
  c->set_output(0, c->Matrix(c->Dim(c->input(2), 0), c->Dim(c->input(1), 2)));
  return absl::OkStatus();
});

void RunKpconv(const Call& call) {
  const auto [x, weights, geometry] = InputKPConv(call);
  KPConv(geometry, x, weights, call.Output(0, {geometry.queries.rows, weights.cols}),
         call.Threads());
}
JSENET_REGISTER_CPU(Kpconv);

REGISTER_OP("JsenetKpconvGrad")
    .KPCONV_INPUTS.Input("d_output: float")
    .Output("d_features: float")
    .Output("d_weights: float")
    .SetShapeFn(ShapesOfInputs<0, 1>);

void RunKpconvGrad(const Call& call) {
  const auto [x, weights, geometry] = InputKPConv(call);
  KPConvGrad(geometry, x, weights, call.Input("d_output", {geometry.queries.rows, weights.cols}),
             call.Output(0, {x.rows, x.cols}),
             call.Output(1, {geometry.kernel_points.rows, x.cols, weights.cols}), call.Threads());
}
JSENET_REGISTER_CPU(KpconvGrad);

// Pooling.

#define POOL_INPUTS Input("features: float").Input("neighbors: int32")

absl::Status PooledShape(InferenceContext* c) {
  TF_RETURN_IF_ERROR(CheckShapes(c, {{kAny, kAny}, {kAny, kAny}}));
  c->set_output(0, c->Matrix(c->Dim(c->input(1), 0), c->Dim(c->input(0), 1)));
  return absl::OkStatus();
}

template <auto Pool>
void RunPool(const Call& call) {
  const Floats x = InputFeatures(call);
  const Table table = InputTable(call, kAny, x.rows);
  Pool(table, x, call.Output(0, {table.queries(), x.cols}), call.Threads());
}

REGISTER_OP("JsenetNeighborMax").POOL_INPUTS.Output("output: float").SetShapeFn(PooledShape);
void RunNeighborMax(const Call& call) { RunPool<NeighborMax>(call); }
JSENET_REGISTER_CPU(NeighborMax);

REGISTER_OP("JsenetNeighborMean").POOL_INPUTS.Output("output: float").SetShapeFn(PooledShape);
void RunNeighborMean(const Call& call) { RunPool<NeighborMean>(call); }
JSENET_REGISTER_CPU(NeighborMean);

REGISTER_OP("JsenetNeighborMaxGrad")
    .POOL_INPUTS.Input("output: float")
    .Input("d_output: float")
    .Output("d_features: float")
    .SetShapeFn(ShapesOfInputs<0>);

void RunNeighborMaxGrad(const Call& call) {
  const Floats x = InputFeatures(call), y = call.Input("output", {kAny, x.cols});
  NeighborMaxGrad(InputTable(call, y.rows, x.rows), x, y, call.Input("d_output", {y.rows, y.cols}),
                  call.Output(0, {x.rows, x.cols}), call.Threads());
}
JSENET_REGISTER_CPU(NeighborMaxGrad);

// It takes the number of supports in place of the features, which can then be freed early.
REGISTER_OP("JsenetNeighborMeanGrad")
    .Input("supports: int32")
    .Input("neighbors: int32")
    .Input("d_output: float")
    .Output("d_features: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckShapes(c, {{}, {kAny, kAny}, {kAny, kAny}}));
      DimensionHandle supports;
      TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(0, &supports));
      c->set_output(0, c->Matrix(supports, c->Dim(c->input(2), 1)));
      return absl::OkStatus();
    });

void RunNeighborMeanGrad(const Call& call) {
  const Floats d_y = call.Input("d_output", {kAny, kAny});
  const Matrix<float> d_x = call.Output(0, {call.Scalar<int32_t>("supports"), d_y.cols});
  NeighborMeanGrad(InputTable(call, d_y.rows, d_x.rows), d_y, d_x, call.Threads());
}
JSENET_REGISTER_CPU(NeighborMeanGrad);

// Batch normalisation.

// A scalar stands for none.
Floats OptionalInput(const Call& call, const char* name, const Shape& shape) {
  return call.Tensor(name).dims() ? call.Input(name, shape) : Floats{};
}

REGISTER_OP("JsenetMoments")
    .Input("features: float")
    .Output("mean: float")
    .Output("variance: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(CheckShapes(c, {{kAny, kAny}}));
      for (int i : {0, 1}) c->set_output(i, c->Vector(c->Dim(c->input(0), 1)));
      return absl::OkStatus();
    });

void RunMoments(const Call& call) {
  const Floats x = InputFeatures(call);
  Moments(x, call.Output(0, {x.cols}).data, call.Output(1, {x.cols}).data, call.Threads());
}
JSENET_REGISTER_CPU(Moments);

#define NORMALIZE_INPUTS        \
  Input("features: float")      \
      .Input("gamma: float")    \
      .Input("beta: float")     \
      .Input("mean: float")     \
      .Input("variance: float") \
      .Input("epsilon: float")  \
      .Input("slope: float")    \
      .Input("own_moments: bool")

Normalization InputNormalization(const Call& call, int64_t channels) {
  const auto vector = [&](const char* name) { return call.Input(name, {channels}).data; };
  return {vector("gamma"),    vector("beta"),           vector("mean"),
          vector("variance"), call.Positive("epsilon"), call.Scalar("slope")};
}

REGISTER_OP("JsenetNormalize")
    .NORMALIZE_INPUTS.Input("shortcut: float")
    .Output("output: float")
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(
          CheckShapes(c, {{kAny, kAny}, {kAny}, {kAny}, {kAny}, {kAny}, {}, {}, {}}));
      return ShapesOfInputs<0>(c);
    });

void RunNormalize(const Call& call) {
  const Floats x = InputFeatures(call);
  const Floats shortcut = OptionalInput(call, "shortcut", {x.rows, x.cols});
  Normalize(InputNormalization(call, x.cols), x, shortcut, call.Output(0, {x.rows, x.cols}, 0),
            call.Threads());
}
JSENET_REGISTER_CPU(Normalize);

REGISTER_OP("JsenetNormalizeGrad")
    .NORMALIZE_INPUTS.Input("output: float")
    .Input("d_output: float")
    .Output("d_features: float")
    .Output("d_gamma: float")
    .Output("d_beta: float")
    .Output("d_shortcut: float")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(3, c->Matrix(c->UnknownDim(), c->Dim(c->input(0), 1)));
      return ShapesOfInputs<0, 1, 2>(c);
    });

void RunNormalizeGrad(const Call& call) {
  const Floats x = InputFeatures(call);
  const Shape shape{x.rows, x.cols};
  const Floats y = OptionalInput(call, "output", shape), d_y = call.Input("d_output", shape);
  NormalizeGrad(InputNormalization(call, x.cols), call.Scalar<bool>("own_moments"), x, y, d_y,
                call.Output(0, shape, 0), call.Output(1, {x.cols}).data,
                call.Output(2, {x.cols}).data, call.Output(3, {y.rows, x.cols}, 9), call.Threads());
}
JSENET_REGISTER_CPU(NormalizeGrad);

}  // namespace
}  // namespace jsenet
