"""From integer operators to hardware layers, and from there to an accelerator's own graph.

Layers stream their tensors with channels last. Each is first wrapped in the transposes that keep
the graph's meaning; those between two layers then cancel.
"""

from leeboard.passes.base import Stage
from leeboard.passes.lower import along_axes as along_axes  # registers its lowerings
from leeboard.passes.lower import lower_attention as lower_attention  # registers its lowerings
from leeboard.passes.lower import picks as picks  # registers its lowerings
from leeboard.passes.lower.cancel_views import CancelViews
from leeboard.passes.lower.lower_channelwise import LowerChannelwise
from leeboard.passes.lower.lower_products import LowerProducts
from leeboard.passes.lower.lower_spatial import LowerSpatial
from leeboard.passes.streamline.chains_to_thresholds import ChainsToThresholds
from leeboard.passes.streamline.integer_topk import IntegerTopK

# A product of bipolar factors is lowered to a count of matches, a scale and an offset. The two
# streamlining passes absorb those again.
TO_LAYERS: tuple[Stage, ...] = (
    LowerProducts(),
    IntegerTopK(),
    ChainsToThresholds(),
    LowerSpatial(),
    LowerChannelwise(),
    CancelViews(),
)
