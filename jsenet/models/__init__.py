"""The networks."""

from typing import Any

from jsenet.models.jsenet.network import JSENet
from jsenet.models.network import Network
from jsenet.models.ps2net import PS2Net
from jsenet.runs.run import RunRecord
from jsenet.variants import PS2_VARIANTS

__all__ = ["JSENet", "Network", "PS2Net", "build_network"]


def build_network(record: RunRecord) -> Network:
    """The network of a run, with fresh weights."""
    config = record.config
    common: dict[str, Any] = {
        "num_classes": len(record.classes),
        "width": config.width,
        "variant": config.model,
        "standardize": config.standardizes,
    }
    network: Network
    if config.model in PS2_VARIANTS:
        network = PS2Net(learn_unlabelled=config.learn_unlabelled, **common)
    else:
        network = JSENet(
            neighbor_limits=record.neighbor_limits,
            grid_size=config.grid_size,
            residual_refinement=config.residual_refinement,
            dice_loss=config.dice_loss,
            **common,
        )
    network.build({"features": (None, config.feature_count)})
    return network
