"""PS2-Net, and the ablations that `--model` names."""

from typing import Literal, NamedTuple


class Variant(NamedTuple):
    local: Literal["edge_conv", "pooled", "pointwise"] = "edge_conv"
    net_vlad: bool = True  # Without it, the maximum over the cloud.


VARIANTS = {
    "ps2net": Variant(),
    "ps2net_no_netvlad": Variant(net_vlad=False),
    "ps2net_no_edgeconv": Variant(local="pooled"),
    "ps2net_no_local": Variant(local="pointwise"),
}
