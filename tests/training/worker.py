"""`jsenet`, with some logical CPUs, that saves each replica's weights at the end.

python -m tests.training.worker CPUS WEIGHTS.npz KILLED_AT_STEP train ...
"""

import os
import signal
import sys

import numpy as np
import tensorflow as tf

import tests.tiny  # noqa: F401 (it registers itself)
from jsenet.cli import main
from jsenet.training.trainer import Trainer

cpus, output, killed_at, *arguments = sys.argv[1:]
train, count = Trainer.train, Trainer._check_finite


def saving_train(trainer):
    train(trainer)
    local = trainer.state.cluster.strategy.experimental_local_results
    weights = trainer.state.network.named_weights()
    np.savez(output, **{name: np.stack(local(v.value)) for name, v in weights.items()})


def dying_count(trainer, *details):
    count(trainer, *details)
    if trainer.state.step == int(killed_at):
        os.kill(os.getpid(), signal.SIGKILL)


Trainer.train, Trainer._check_finite = saving_train, dying_count
if int(cpus) > 1:
    devices = [tf.config.LogicalDeviceConfiguration()] * int(cpus)
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], devices)
sys.exit(main(arguments))
