# Checks the GPU kernels against the CPU kernels. It needs neither TensorFlow nor Python.
#
#   make -C tf_ops gpu     on a GPU, with nvcc; it also times them
#   make -C tf_ops host    the same threads on the host, under the sanitizers
#
# LANES=8 or LANES=16 gives the CPU kernels of `host` that width, whatever the processor.
BUILD ?= build
NVCC ?= nvcc
ARCH ?= native

KERNELS := $(filter-out %/cuda_device.cu,$(wildcard kernels/*/*.cc kernels/gpu/*.cu))
SOURCES := $(KERNELS) check/main.cc check/compare.cc check/dense.cu
HEADERS := $(wildcard kernels/*.h kernels/*/*.h check/*.h)
HOST_FLAGS := -std=c++17 -I. -O0 -march=native -ffp-contract=off -Wno-psabi $(LANES:%=-DJSENET_LANES=%) \
  -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
NVCC_FLAGS := -std=c++17 -I. -O3 -arch=$(ARCH) --extended-lambda --expt-relaxed-constexpr \
  -diag-suppress=554 -Xcompiler=-march=native,-ffp-contract=off,-Wno-psabi

.PHONY: gpu host
gpu host: %: $(BUILD)/check_%
	$<

$(BUILD)/check_gpu: $(patsubst %,$(BUILD)/gpu/%.o,$(SOURCES) kernels/gpu/cuda_device.cu check/on_gpu.cu)
	$(NVCC) -arch=$(ARCH) $^ -o $@

$(BUILD)/check_host: $(patsubst %,$(BUILD)/host/%.o,$(SOURCES) check/on_host.cc)
	$(CXX) $(HOST_FLAGS) $^ -o $@

$(BUILD)/gpu/%.o: % $(HEADERS)
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -c $< -o $@

$(BUILD)/host/%.o: % $(HEADERS)
	@mkdir -p $(@D)
	$(CXX) $(HOST_FLAGS) -x c++ -c $< -o $@
