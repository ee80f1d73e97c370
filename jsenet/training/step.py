"""One step of training."""

from collections.abc import Callable, Mapping

import tensorflow as tf

from jsenet.data.crops import INPUTS
from jsenet.models.network import Network, Tensors
from jsenet.training.optimizer import Optimizer


def losses(network: Network, batch: Mapping[str, tf.Tensor], weight_decay: float) -> Tensors:
    """The named losses of a batch in training mode, and their `total`."""
    outputs = network({name: batch[name] for name in INPUTS}, training=True)
    terms = network.loss_terms(outputs, batch)
    if weight_decay:
        squares = [tf.nn.l2_loss(kernel) for kernel in network.trainable_kernels()]
        terms["weight_decay"] = weight_decay * tf.add_n(squares)
    return {"total": tf.add_n(list(terms.values())), **terms}


def trace_step(
    network: Network, optimizer: Optimizer, signature: Mapping[str, tf.TensorSpec]
) -> Callable[[Tensors, float], Tensors]:
    """A function that learns from a batch at a rate, and returns its losses.

    One graph serves all shapes.
    """
    # Under SGD, weight decay is a term of the loss, as in the paper. AdamW applies it itself.
    weight_decay = optimizer.config.weight_decay if optimizer.config.optimizer == "sgd" else 0.0

    @tf.function(input_signature=[signature, tf.TensorSpec((), tf.float32)], autograph=False)
    def step(batch: Tensors, rate: tf.Tensor) -> Tensors:
        with tf.GradientTape() as tape:
            terms = losses(network, batch, weight_decay)
        optimizer.apply(tape.gradient(terms["total"], optimizer.variables), rate)
        return terms

    return step
