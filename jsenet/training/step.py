"""One step of training."""

from collections.abc import Callable, Mapping

import keras
import tensorflow as tf

from jsenet.config import Config
from jsenet.data.crops import INPUTS
from jsenet.models.network import Network, Tensors


def losses(network: Network, batch: Mapping[str, tf.Tensor], weight_decay: float) -> Tensors:
    """The named losses of a batch in training mode, and their `total`."""
    outputs = network({name: batch[name] for name in INPUTS}, training=True)
    terms = network.loss_terms(outputs, batch)
    if weight_decay:
        squares = [tf.nn.l2_loss(kernel) for kernel in network.trainable_kernels()]
        terms["weight_decay"] = weight_decay * tf.add_n(squares)
    return {"total": tf.add_n(list(terms.values())), **terms}


def trace_step(
    network: Network,
    optimizer: keras.optimizers.Optimizer,
    config: Config,
    signature: Mapping[str, tf.TensorSpec],
) -> Callable[[Tensors], Tensors]:
    """A function that learns from a batch and returns its losses. One graph serves all shapes."""
    variables = network.trainable_weights
    weight_decay = config.weight_decay if config.optimizer == "sgd" else 0.0

    @tf.function(input_signature=[signature], autograph=False)
    def step(batch: Tensors) -> Tensors:
        with tf.GradientTape() as tape:
            terms = losses(network, batch, weight_decay)
        optimizer.apply(tape.gradient(terms["total"], variables), variables)
        return terms

    return step
