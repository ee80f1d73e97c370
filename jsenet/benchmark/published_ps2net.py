"""PS2-Net computed as its release does, in stock TensorFlow, on the weights of ours."""

from collections.abc import Mapping

import tensorflow as tf

from jsenet import ops
from jsenet.layers import NetVLAD
from jsenet.layers.base import Tensors
from jsenet.layers.net_vlad import unit_length
from jsenet.models import PS2Net
from jsenet.models.ps2net.network import NEIGHBORS


def _net_vlad(layer: NetVLAD, features: tf.Tensor, clouds: tf.Tensor) -> tf.Tensor:
    """By way of the residual of every point from every centre."""
    points = tf.reshape(unit_length(features), [clouds, -1, 1, features.shape[1]])
    shares = tf.nn.softmax(
        tf.tensordot(points[:, :, 0], layer.assign_kernel, 1) + layer.assign_bias
    )
    sums = tf.reduce_sum((points - layer.centres) * shares[..., None], axis=1)
    return unit_length(tf.reshape(unit_length(sums), [clouds, layer.clusters * features.shape[1]]))


class PublishedPS2Net(PS2Net):
    """The clouds have equal lengths. The graph is ours, since the release makes it beforehand."""

    def call(self, inputs: Mapping[str, tf.Tensor], training: bool = False) -> Tensors:
        points, lengths = inputs["points"], inputs["lengths"]
        neighbors = ops.knn(points, lengths, points, lengths, NEIGHBORS)
        x, outputs = tf.concat([points, inputs["features"]], 1), []
        with ops.use_backend("tensorflow"):
            for encoder in self.encoders:
                assert encoder.vlad
                assert encoder.project
                centres = tf.repeat(x, NEIGHBORS, axis=0)
                edges = tf.concat([centres, tf.gather(x, tf.reshape(neighbors, [-1])) - centres], 1)
                a = encoder.local.edge1(edges, training=training)
                e = tf.reshape(
                    a + encoder.local.edge2(a, training=training), [-1, NEIGHBORS, self.width]
                )
                pooled = tf.concat([tf.reduce_max(e, axis=1), tf.reduce_mean(e, axis=1)], 1)
                y = encoder.local.fuse(pooled, training=training)
                g = encoder.project(_net_vlad(encoder.vlad, y, tf.size(lengths)), training=training)
                outputs.append(x := tf.concat([y, tf.repeat(g, lengths[0], axis=0)], 1))
            x = self.head[0](tf.concat(outputs, 1), training=training)
            x = tf.nn.dropout(x, self.dropout) if training else x
            logits = self.logits(
                self.head[2](self.head[1](x, training=training), training=training)
            )
        return {"logits": logits, "class_probabilities": tf.nn.softmax(logits)}
