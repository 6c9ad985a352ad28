"""Clean-up that suits any ONNX model, and changes neither its interface nor its results."""

from leeboard.passes.tidy.fold_constants import FoldConstants
from leeboard.passes.tidy.infer_shapes import InferShapes
from leeboard.passes.tidy.name_channel_axes import NameChannelAxes
from leeboard.passes.tidy.name_nodes import NameNodes
from leeboard.passes.tidy.normalise_domains import NormaliseDomains
from leeboard.passes.tidy.remove_dead_nodes import RemoveDeadNodes
from leeboard.passes.tidy.remove_identities import RemoveIdentities
from leeboard.passes.tidy.remove_initializer_inputs import RemoveInitializerInputs
from leeboard.passes.tidy.sort_nodes import SortNodes

PIPELINE = (
    SortNodes(),
    NormaliseDomains(),
    RemoveInitializerInputs(),
    RemoveDeadNodes(),
    NameNodes(),
    FoldConstants(),
    NameChannelAxes(),
    RemoveIdentities(),
)

__all__ = ["PIPELINE", "FoldConstants", "InferShapes"]
