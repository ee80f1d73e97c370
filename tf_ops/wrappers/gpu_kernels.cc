// Registers kernels/gpu for the ops that the other two files define. It is a library of its own.
//
// Lengths and scalars are read by the host, and so are asked for in its memory. Tables stay on the
// device: TensorFlow puts an int32 tensor of a registered kernel there unless it is told otherwise.
#define EIGEN_USE_GPU

#include "kernels/gpu/kernels.h"
#include "unsupported/Eigen/CXX11/Tensor"
#include "wrappers/any_device.h"

namespace jsenet {
namespace {

// The op's own stream and allocator. TensorFlow orders the reuse of a freed tensor by that stream.
Device OnGpu(const Call& call) {
  return Device(call.context()->eigen_gpu_device().stream(), [&call](int64_t bytes) {
    const auto tensor = std::make_shared<tf::Tensor>(call.Scratch(bytes));
    return std::shared_ptr<void>(tensor, tensor->data());
  });
}

#define JSENET_REGISTER_GPU(op, ...)                                             \
  REGISTER_KERNEL_BUILDER(Name("Jsenet" #op).Device(tf::DEVICE_GPU) __VA_ARGS__, \
                          Kernel<Run##op<OnGpu>>)
#define BOTH_LENGTHS .HostMemory("query_lengths").HostMemory("support_lengths")

JSENET_REGISTER_GPU(GridSubsample,
                    .HostMemory("lengths").HostMemory("grid_size").HostMemory("voxel_lengths"));
JSENET_REGISTER_GPU(RadiusNeighbors, BOTH_LENGTHS.HostMemory("radius").HostMemory("limit"));
JSENET_REGISTER_GPU(Knn, BOTH_LENGTHS.HostMemory("k"));
JSENET_REGISTER_GPU(SumsAtQueries, .HostMemory("extent"));
JSENET_REGISTER_GPU(SumsAtSupports, .HostMemory("extent"));
JSENET_REGISTER_GPU(NeighborMax);
JSENET_REGISTER_GPU(NeighborMaxGrad);
JSENET_REGISTER_GPU(NeighborMean);
JSENET_REGISTER_GPU(NeighborMeanGrad, .HostMemory("supports"));

}  // namespace
}  // namespace jsenet
