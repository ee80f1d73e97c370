"""JSENet, and the ablations and baselines that `--model` names."""

from typing import Literal, NamedTuple

SideLoss = Literal["bce", "seg"]

# The shallow levels learn where any edge is, the deep ones the classes.
HIERARCHICAL: tuple[SideLoss, ...] = ("bce", "bce", "bce", "seg", "seg")


class Variant(NamedTuple):
    region: bool = True  # the segmentation stream
    edge: Literal["enhanced", "plain", "casenet"] | None = "enhanced"  # the edge stream
    side_losses: tuple[SideLoss, ...] = HIERARCHICAL  # one for each level, or none
    refinement: bool = True
    dual_loss: bool = True


_EDGES = Variant(region=False, refinement=False)

VARIANTS = {
    "jsenet": Variant(),
    "no_dual_loss": Variant(dual_loss=False),
    "no_refinement": Variant(refinement=False),
    "segmentation": Variant(edge=None, side_losses=(), refinement=False),
    "edges": _EDGES,
    "edges_side_bce": _EDGES._replace(side_losses=("bce",) * 5),
    "edges_side_seg": _EDGES._replace(side_losses=("seg",) * 5),
    "edges_side_none": _EDGES._replace(side_losses=()),
    "edges_plain": _EDGES._replace(edge="plain", side_losses=()),
    "casenet": _EDGES._replace(edge="casenet", side_losses=()),
}
