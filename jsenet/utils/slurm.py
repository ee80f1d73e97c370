"""What `srun` tells a task about itself and the others on its host."""

import os
import re
from pathlib import Path

_TERMINAL = Path("/dev/tty")  # It opens only for a process that has a controlling terminal.


def is_interactive() -> bool:
    """Whether this process was started from the shell of `srun --pty`.

    The tasks of a further `srun` inherit that shell's variables, but not its terminal.
    """
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    try:
        _TERMINAL.open("rb", buffering=0).close()
    except OSError:
        return False
    return True


def task_count() -> int:
    """How many tasks `srun` has started with this command. It is 0 for any other process."""
    if is_interactive():
        return 0
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 0))


def _tasks_here() -> int:
    # "2(x3),1" is two tasks on each of three hosts, and one on the fourth.
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", "1"))
    counts = [int(tasks) for tasks, hosts in runs for _ in range(int(hosts or 1))]
    return counts[int(os.environ["SLURM_NODEID"])] if max(counts) > 1 else 1


def lacks_cards() -> bool:
    """Whether this host has GPUs, but fewer than tasks."""
    return 0 < int(os.environ.get("SLURM_GPUS_ON_NODE", 0)) < _tasks_here()


def take_own_cards() -> None:
    """Hides the GPUs of this host's other tasks, before CUDA starts.

    Unless it is asked to bind them, Slurm shows each task all the cards of its host.
    An interactive shell keeps them all.
    """
    if is_interactive():
        return
    cards, tasks = re.findall("[^,]+", os.environ.get("CUDA_VISIBLE_DEVICES", "")), _tasks_here()
    if tasks > 1 and cards and len(cards) == int(os.environ.get("SLURM_GPUS_ON_NODE", 0)):
        each = max(1, len(cards) // tasks)
        first = int(os.environ["SLURM_LOCALID"]) * each % len(cards)
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(cards[first : first + each])
