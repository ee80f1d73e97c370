"""The networks."""

from jsenet.models.jsenet.network import JSENet
from jsenet.models.network import Network
from jsenet.run import RunRecord

__all__ = ["JSENet", "Network", "build_network"]


def build_network(record: RunRecord) -> Network:
    """The network of a run, with fresh weights."""
    config = record.config
    network = JSENet(
        len(record.classes),
        record.neighbor_limits,
        config.width,
        config.grid_size,
        config.model,
        config.residual_refinement,
    )
    network.build({"features": (None, config.feature_count)})
    return network
