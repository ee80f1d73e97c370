"""The devices and the processes that train one run together."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

import tensorflow as tf
from pydantic import BaseModel, NonNegativeInt, ValidationError, model_validator

from jsenet.ops import cards, gpu
from jsenet.utils import files, slurm
from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)

_Job = Literal["chief", "worker"]
_LOST = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)


class _Task(BaseModel):
    type: _Job
    index: NonNegativeInt


class _Layout(BaseModel):
    """What jsenet needs of TF_CONFIG."""

    cluster: dict[_Job, list[str]]
    task: _Task

    @model_validator(mode="after")
    def _has_its_task(self) -> Self:
        if self.task.index >= len(self.cluster.get(self.task.type, [])):
            raise ValueError(f"the cluster has no {self.task.type} {self.task.index}")
        return self

    @property
    def size(self) -> int:
        return sum(map(len, self.cluster.values()))

    @property
    def rank(self) -> int:
        return self.task.index + len(self.cluster.get("chief", [])) * (self.task.type == "worker")


def slurm_config(distributed: bool) -> dict[str, Any] | None:
    """TF_CONFIG for a task that `srun` started along with others, and otherwise None.

    Raises:
        InputError: if there are several tasks without `distributed`, or none with it.
    """
    tasks = slurm.task_count()
    if distributed and not tasks:
        raise InputError("--distributed joins Slurm's tasks: start it with srun, without --pty")
    if tasks <= 1:
        return None
    if not distributed:
        raise InputError(
            f"srun started {tasks} tasks. Start one, or give --distributed to train them together, "
            "which opens ports without authentication"
        )
    if slurm.lacks_cards():
        raise InputError("this host has more tasks than GPUs, and NCCL lets no two share one")
    slurm.take_own_cards()
    port = 20_000 + 16 * (int(os.environ["SLURM_JOB_ID"]) % 750)  # Jobs may share a host.
    # The resolver serves for the addresses alone. It needs a count of GPUs even where there are
    # none, and its own rank is wrong for hosts that do not sort as Slurm lists them, as n9 and n10.
    resolver = tf.distribute.cluster_resolver.SlurmClusterResolver(
        port_base=port, gpus_per_node=tasks, gpus_per_task=1, auto_set_gpu=False
    )
    workers = resolver.cluster_spec().job_tasks("worker")
    address = f"{os.environ['SLURMD_NODENAME']}:{port + int(os.environ['SLURM_LOCALID'])}"
    return {
        "cluster": {"worker": workers},
        "task": {"type": "worker", "index": workers.index(address)},
    }


def _layout(distributed: bool) -> _Layout | None:
    if not os.environ.get("TF_CONFIG") and (config := slurm_config(distributed)):
        os.environ["TF_CONFIG"] = json.dumps(config)
    if os.environ.get("TF_CONFIG", "{}").strip() in ("", "{}"):
        return None
    try:
        return _Layout.model_validate_json(os.environ["TF_CONFIG"])
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(": ".join(["TF_CONFIG", *map(str, first["loc"]), first["msg"]])) from None


def communication() -> tf.distribute.experimental.CommunicationOptions:
    """Left to choose, TensorFlow sends even a GPU's gradients through gRPC."""
    experimental = tf.distribute.experimental
    ways = experimental.CommunicationImplementation
    return experimental.CommunicationOptions(
        implementation=ways.NCCL if gpu.is_visible() else ways.RING
    )


class Cluster:
    """This process among them. It has a replica on each of its GPUs, or else on each logical CPU.

    Args:
        distributed: joins the other tasks of a Slurm job. TF_CONFIG asks for a cluster by itself.

    Attributes:
        size: how many processes, or workers, there are.
        rank: which of them this is. The first, the chief, alone writes.
    """

    def __init__(self, distributed: bool = False) -> None:
        layout = _layout(distributed)
        self.rank, self.size = (layout.rank, layout.size) if layout else (0, 1)
        self.is_chief = self.rank == 0
        self.strategy = tf.distribute.get_strategy()

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Connects to the others, before TensorFlow has run anything. All leave together."""
        cards.hide_unless_working()
        if self.size == 1:
            devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
            if len(devices) > 1:
                self.strategy = tf.distribute.MirroredStrategy([device.name for device in devices])
            yield
            return
        _log.info("Worker %d of %d, waiting for the others", self.rank, self.size)
        try:
            self.strategy = tf.distribute.MultiWorkerMirroredStrategy(
                communication_options=communication()
            )
            yield
        except _LOST as error:
            cause = error.message.strip().splitlines()[0][:200]
            raise InputError(f"lost another worker; start all again to resume ({cause})") from None

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync

    @property
    def local_replicas(self) -> range:
        count = self.replicas // self.size
        return range(self.rank * count, (self.rank + 1) * count)

    def require_same(self, value: Any, problem: str) -> None:
        """Waits for all workers, and fails on each unless they have the same JSON value."""
        if self.size == 1:
            return
        key = tf.constant([int(files.fingerprint(value)[:15], 16)], tf.int64)
        keys = self.strategy.experimental_distribute_values_from_function(lambda _: key)
        if (self.strategy.gather(keys, axis=0).numpy() != key).numpy().any():
            raise InputError(problem)
