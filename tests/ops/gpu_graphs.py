"""Reads from a traced graph what it would do on a GPU, by the kernels that TensorFlow registers."""

import functools
import math
from collections import Counter

import tensorflow as tf
from tensorflow.python.framework import function_def_to_graph, kernels

LENGTHS = ["query_lengths", "support_lengths"]
# The arguments that our own GPU kernels have in the host's memory.
ON_THE_HOST = {
    "GridSubsample": ["lengths", "grid_size", "voxel_lengths"],
    "RadiusNeighbors": [*LENGTHS, "radius", "limit"],
    "Knn": [*LENGTHS, "k"],
    "SumsAtQueries": ["extent"],
    "SumsAtSupports": ["extent"],
    "NeighborMax": [],
    "NeighborMaxGrad": [],
    "NeighborMean": [],
    "NeighborMeanGrad": ["supports"],
}
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
# These only hand on a tensor that is there already.
_WITHOUT_A_LAUNCH = (
    "AssignVariableOp Const EnsureShape ExpandDims Identity IdentityN NoOp Placeholder "
    "ReadVariableOp Reshape Squeeze StopGradient"
).split()
_FEWEST_PARTS_IN_ONE_LAUNCH = 16  # TensorFlow joins or splits fewer with a launch for each.
_ADDENDS_IN_ONE_LAUNCH = 8
_ALIGNED_VALUES = 16
# With those that transpose the inputs for cuDNN, and its output back.
_LAUNCHES_OF_CUDNN = {"FusedBatchNormV3": 3, "FusedBatchNormGradV3": 4}


@functools.cache
def _gpu_kernels(op_type):
    registered = kernels.get_registered_kernels_for_op(op_type).kernel
    return [k for device in ("GPU", "DEFAULT") for k in registered if k.device_type == device]


def _host_arguments(op):
    """The names of the arguments that an op has in the host's memory on a GPU."""
    if op.type.startswith("Jsenet"):
        return ON_THE_HOST[op.type.removeprefix("Jsenet")]
    attributes = op.node_def.attr
    for kernel in _gpu_kernels(op.type):
        if all(attributes[c.name].type in c.allowed_values.list.type for c in kernel.constraint):
            return kernel.host_memory_arg
    raise AssertionError(f"{op.type} has no GPU kernel")


def _is_on_the_host(op, arguments, index):
    if "CPU" in op.device or op.type in ("Placeholder", "Const"):
        return True
    lists = {a.name: op.get_attr(a.type_list_attr) for a in arguments if a.type_list_attr}
    counts = {a.name: op.get_attr(a.number_attr) for a in arguments if a.number_attr}
    counts |= {name: len(types) for name, types in lists.items()}
    names = [a.name for a in arguments for _ in range(counts.get(a.name, 1))]
    return names[index] in _host_arguments(op)


def _is_made_on_the_host(tensor):
    return _is_on_the_host(tensor.op, tensor.op.op_def.output_arg, tensor.value_index)


def copies_to_the_host(graph):
    """The types of the ops between which a tensor leaves the GPU, as a set of pairs."""
    return {
        (tensor.op.type, op.type)
        for op in graph.get_operations()
        for index, tensor in enumerate(op.inputs)
        if tensor.dtype != tf.resource
        and _is_on_the_host(op, op.op_def.input_arg, index)
        and not _is_made_on_the_host(tensor)
    }


def _ops_that_run(graph):
    """Those that an output or a side effect depends on. TensorFlow prunes the others."""
    waiting = [tensor.op for tensor in graph.outputs] + list(graph.control_outputs)
    needed = set()
    while waiting:
        op = waiting.pop()
        if op not in needed:
            needed.add(op)
            waiting += [tensor.op for tensor in op.inputs] + op.control_inputs
    return needed


def _has_aligned_parts(unpack):
    """Then they share the memory of the whole."""
    size = unpack.outputs[0].shape.num_elements()
    return unpack.get_attr("axis") == 0 and size and size % _ALIGNED_VALUES == 0


def _launches_of(op):
    if op.type in _WITHOUT_A_LAUNCH:
        return 0
    if op.outputs and all(map(_is_made_on_the_host, op.outputs)):
        return 0
    if op.type.startswith("FusedBatchNorm"):
        return _LAUNCHES_OF_CUDNN[op.type]
    if op.type == "Unpack":
        return 0 if _has_aligned_parts(op) else len(op.outputs)
    if op.type == "Pack" and len(op.inputs) == 1:
        return 0
    if op.type == "AddN":
        return math.ceil(len(op.inputs) / _ADDENDS_IN_ONE_LAUNCH)
    if op.type in ("ConcatV2", "Pack", "SplitV"):
        parts = op.get_attr("num_split" if op.type == "SplitV" else "N")
        return parts if parts < _FEWEST_PARTS_IN_ONE_LAUNCH else 1
    return 1


def launches(graph):
    """A Counter, by the type of op, of the times that the graph gives the GPU work.

    It is an estimate from the graph as it is traced. Most ops count once, though some of them
    need two CUDA kernels, and TensorFlow may optimise others away.
    """
    counts = Counter()
    for op in _ops_that_run(graph):
        if op.type in _CALLS:
            called = graph._get_function(op.get_attr("f").name).cached_definition
            counts += launches(function_def_to_graph.function_def_to_graph(called))
        else:
            counts[op.type] += _launches_of(op)
    return +counts


def ops_that_fail(graph_def):
    """The names of the nodes, in a GraphDef and its functions, that a GPU takes and then refuses.

    An op without a GPU kernel would move to the CPU. `bincount` has one, but not for weights.
    """
    failing = []
    for nodes in [graph_def.node, *(function.node_def for function in graph_def.library.function)]:
        empty = {node.name for node in nodes if _is_an_empty_constant(node)}
        for node in nodes:
            if node.op in ("Bincount", "DenseBincount") and "CPU" not in node.device:
                weights = node.input[2].partition(":")[0]
                if weights not in empty:
                    failing.append(node.name)
    return failing


def _is_an_empty_constant(node):
    if node.op != "Const":
        return False
    return any(axis.size == 0 for axis in node.attr["value"].tensor.tensor_shape.dim)
