// What every TensorFlow wrapper needs: checked inputs, outputs, threads and errors.
#pragma once

#include <atomic>
#include <cmath>
#include <condition_variable>
#include <exception>
#include <limits>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/common.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/platform/threadpool.h"

namespace jsenet {

namespace tf = tensorflow;
using tf::shape_inference::DimensionHandle;
using tf::shape_inference::InferenceContext;
using tf::shape_inference::ShapeHandle;

using Shape = std::vector<int64_t>;
constexpr int64_t kAny = -1;

// For shape functions: checks the first inputs against shapes that may hold kAny.
inline absl::Status CheckShapes(InferenceContext* c, const std::vector<Shape>& shapes) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    ShapeHandle expected, merged;
    TF_RETURN_IF_ERROR(
        c->MakeShapeFromPartialTensorShape(tf::PartialTensorShape(shapes[i]), &expected));
    TF_RETURN_IF_ERROR(c->Merge(c->input(i), expected, &merged));
  }
  return absl::OkStatus();
}

// One run of an op. Tensors appear as matrices whose columns are the last axis.
class Call {
 public:
  explicit Call(tf::OpKernelContext* context) : context_(context) {}

  tf::OpKernelContext* context() const { return context_; }

  // An attribute, which is false for an op that lacks it.
  bool Flag(const char* name) const {
    bool value;
    return tf::TryGetNodeAttr(context_->op_kernel().def(), name, &value) && value;
  }

  const tf::Tensor& Tensor(const char* name) const {
    const tf::Tensor* tensor;
    Check(context_->input(name, &tensor));
    return *tensor;
  }

  template <class T = float>
  Matrix<const T> Input(const char* name, const Shape& shape) const {
    const tf::Tensor& tensor = Tensor(name);
    const tf::PartialTensorShape expected(shape);
    if (!expected.IsCompatibleWith(tensor.shape())) {
      throw std::invalid_argument(std::string(name) + " must have shape " + expected.DebugString() +
                                  ", not " + tensor.shape().DebugString());
    }
    return View<const T>(tensor);
  }

  template <class T = float>
  T Scalar(const char* name) const {
    return *Input<T>(name, {}).data;
  }

  template <class T = float>
  T Positive(const char* name) const {
    const T value = Scalar<T>(name);
    if (value > 0 && std::isfinite(double(value))) return value;
    throw std::invalid_argument(std::string(name) + " must be positive and finite");
  }

  // Takes over the memory of the input `reusable` if nothing else needs it.
  template <class T = float>
  Matrix<T> Output(int index, const Shape& shape, int reusable = -1) const {
    tf::TensorShape checked;
    Check(tf::TensorShape::BuildTensorShape(shape, &checked));
    tf::Tensor* tensor;
    Check(reusable < 0
              ? context_->allocate_output(index, checked, &tensor)
              : context_->forward_input_or_allocate_output({reusable}, index, checked, &tensor));
    if (!context_->device()->tensorflow_accelerator_device_info()) {
      PreferHugePages(tensor->data(), tensor->TotalBytes());
    }
    return View<T>(*tensor);
  }

  tf::Tensor Scratch(int64_t bytes) const {
    tf::Tensor tensor;
    Check(context_->allocate_temp(tf::DT_UINT8, tf::TensorShape({bytes}), &tensor));
    return tensor;
  }

  // Runs tasks on TensorFlow's pool. The calling thread works too, and never waits for a helper
  // that has not begun, so a small or crowded op pays little for being parallel.
  ParallelFor Threads() const {
    auto* pool = context_->device()->tensorflow_cpu_worker_threads()->workers;
    return [pool](int64_t tasks, const std::function<void(int64_t)>& work) {
      const auto job = std::make_shared<Job>(tasks, work);
      for (int64_t i = 1; i < std::min<int64_t>(tasks, pool->NumThreads()); ++i) {
        pool->Schedule([job] { job->Work(); });
      }
      job->Work();
      job->Wait();
    };
  }

 private:
  class Job {
   public:
    Job(int64_t tasks, const std::function<void(int64_t)>& work) : tasks_(tasks), work_(work) {}

    void Work() {
      int64_t done = 0;
      std::exception_ptr error;
      for (int64_t task; (task = next_++) < tasks_; ++done) {
        try {
          work_(task);
        } catch (...) {
          error = std::current_exception();
        }
      }
      const std::lock_guard lock(mutex_);
      if (error) error_ = error;
      if ((done_ += done) == tasks_) finished_.notify_one();
    }

    void Wait() {
      std::unique_lock lock(mutex_);
      finished_.wait(lock, [&] { return done_ == tasks_; });
      if (error_) std::rethrow_exception(error_);
    }

   private:
    const int64_t tasks_;
    const std::function<void(int64_t)>& work_;
    std::atomic<int64_t> next_ = 0;
    int64_t done_ = 0;
    std::exception_ptr error_;
    std::mutex mutex_;
    std::condition_variable finished_;
  };

  static void Check(const absl::Status& status) {
    if (!status.ok()) throw status;
  }

  template <class T>
  static Matrix<T> View(const tf::Tensor& tensor) {
    int64_t rows = 1;
    for (int axis = 0; axis + 1 < tensor.dims(); ++axis) rows *= tensor.dim_size(axis);
    const int64_t cols = tensor.dims() ? tensor.dim_size(tensor.dims() - 1) : 1;
    Require(std::max(rows, cols) < std::numeric_limits<int32_t>::max(), "a tensor is too long");
    return {static_cast<T*>(tensor.data()), rows, cols};
  }

  tf::OpKernelContext* context_;
};

// Makes a function of a Call into a kernel, and its exceptions into TensorFlow's errors.
template <void (*Run)(const Call&)>
class Kernel : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    try {
      Run(Call(context));
    } catch (const absl::Status& status) {
      context->SetStatus(status);
    } catch (const std::invalid_argument& error) {
      context->SetStatus(absl::InvalidArgumentError(error.what()));
    } catch (const std::runtime_error& error) {
      context->SetStatus(absl::InternalError(error.what()));
    } catch (const std::exception& error) {
      context->SetStatus(absl::ResourceExhaustedError(error.what()));
    }
  }
};

// Run<op> is a function, or a template that takes the further arguments.
#define JSENET_REGISTER_CPU(op, ...) \
  REGISTER_KERNEL_BUILDER(Name("Jsenet" #op).Device(tf::DEVICE_CPU), Kernel<Run##op __VA_ARGS__>)

}  // namespace jsenet
