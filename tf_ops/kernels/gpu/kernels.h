// The kernels of geometry.h and layers.h on a GPU, with the same arguments and the same results.
//
// Points, features and tables are in the device's memory, and lengths in the host's. Looking at
// their values would stall the stream, so as in TensorFlow's own GPU ops they are made harmless
// instead: an index out of range is padding, and a point that is not finite has no neighbours.
// GridSubsample has to wait for its count anyway, and refuses such points.
#pragma once

#include "kernels/geometry/geometry.h"
#include "kernels/gpu/device.h"
#include "kernels/layers/layers.h"

namespace jsenet {

void GridSubsample(const Clouds& clouds, float grid_size,
                   const std::function<Matrix<float>(int64_t)>& allocate, int32_t* lengths,
                   int32_t* voxels, Device device);
void RadiusNeighbors(const Clouds& queries, const Clouds& supports, float radius,
                     Matrix<int32_t> table, Device device);
// Each query meets its whole cloud, which suits PS2-Net's few thousand points.
void Knn(const Clouds& queries, const Clouds& supports, Matrix<int32_t> table, Device device);

void SumsAtQueries(const KPConvGeometry& geometry, Floats x, Matrix<float> sums, Device device);
void SumsAtSupports(const KPConvGeometry& geometry, Floats d_y, Matrix<float> sums, Device device);

void NeighborMax(const Table& neighbors, Floats x, Matrix<float> y, Device device);
void NeighborMaxGrad(const Table& neighbors, Floats x, Floats y, Floats d_y, Matrix<float> d_x,
                     Device device);

void NeighborMean(const Table& neighbors, Floats x, Matrix<float> y, Device device);
void NeighborMeanGrad(const Table& neighbors, Floats d_y, Matrix<float> d_x, Device device);

}  // namespace jsenet
