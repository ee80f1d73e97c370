"""A family from outside the package. It traces ten times faster than ours, so many tests use it."""

import tensorflow as tf

from jsenet import layers, models


class Tiny(models.Network):
    def __init__(self, num_classes, config):
        super().__init__(num_classes, config.standardizes)
        self.head = layers.Head(config.width, num_classes)

    def call(self, inputs, training=False):
        logits = self.head(self.features_of(inputs), training=training)
        return {"logits": logits, "class_probabilities": tf.nn.softmax(logits)}

    def loss_terms(self, outputs, targets):
        return {"classes": models.cross_entropy(outputs["logits"], targets["labels"])}


@models.register
class TinyFamily(models.Family):
    names = ("tiny",)

    def network(self, config, num_classes, neighbor_limits):
        return Tiny(num_classes, config)
