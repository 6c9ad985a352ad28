"""From a quantised float network to integer arithmetic and thresholds.

Each quantiser is split into integer levels and a scale. Scales then move down through matrix
products, sums and data movement, until all that stands between two integer tensors is a chain of
elementwise ops. A monotone one is replaced by thresholds, found by running it, or by a requantiser
if there would be too many. Any other gets a table.
"""

from leeboard.passes.base import FixedPoint, Stage
from leeboard.passes.streamline.absorb_signs import AbsorbSigns
from leeboard.passes.streamline.averages_to_sums import AveragesToSums
from leeboard.passes.streamline.batchnorm_to_affine import BatchNormToAffine
from leeboard.passes.streamline.chains_to_requantisers import ChainsToRequantisers
from leeboard.passes.streamline.chains_to_thresholds import MAX_THRESHOLD_BITS, ChainsToThresholds
from leeboard.passes.streamline.channels_first import ChannelsFirst
from leeboard.passes.streamline.conv_transpose_to_conv import ConvTransposeToConv
from leeboard.passes.streamline.curves_to_tables import CurvesToTables
from leeboard.passes.streamline.drop_expands import DropExpands
from leeboard.passes.streamline.einsum_to_matmul import EinsumToMatMul
from leeboard.passes.streamline.expose_levels import ExposeLevels
from leeboard.passes.streamline.extract_conv_bias import ExtractConvBias
from leeboard.passes.streamline.find_normalisations import FindNormalisations
from leeboard.passes.streamline.fuse_padding import FusePadding
from leeboard.passes.streamline.gemm_to_matmul import GemmToMatMul
from leeboard.passes.streamline.hoist_past_concat import HoistPastConcat
from leeboard.passes.streamline.hoist_past_moves import HoistPastMoves
from leeboard.passes.streamline.hoist_past_shuffles import HoistPastShuffles
from leeboard.passes.streamline.infer_datatypes import InferDatatypes
from leeboard.passes.streamline.integer_joins import IntegerJoins
from leeboard.passes.streamline.integer_products import IntegerProducts
from leeboard.passes.streamline.integer_resizes import IntegerResizes
from leeboard.passes.streamline.integer_rows import IntegerRows
from leeboard.passes.streamline.integer_topk import IntegerTopK
from leeboard.passes.streamline.level_scales import LevelScales
from leeboard.passes.streamline.share_thresholds import ShareThresholds
from leeboard.passes.streamline.sink_chains import SinkChains
from leeboard.passes.streamline.slices_to_split import SlicesToSplit
from leeboard.passes.streamline.split_kinks import SplitKinks
from leeboard.passes.tidy import FoldConstants


def pipeline(max_threshold_bits: int = MAX_THRESHOLD_BITS) -> tuple[Stage, ...]:
    """The passes in order. They expect a tidy graph with static shapes."""
    return (
        GemmToMatMul(),
        EinsumToMatMul(),
        ExtractConvBias(),
        FoldConstants(keep="weights"),
        ConvTransposeToConv(),
        BatchNormToAffine(),
        FindNormalisations(),
        ChannelsFirst(),
        AveragesToSums(),
        FusePadding(),
        SlicesToSplit(),
        DropExpands(),
        ExposeLevels(),
        HoistPastShuffles(),
        SplitKinks(max_threshold_bits),
        InferDatatypes(),
        FixedPoint(
            (
                LevelScales(),
                SinkChains(),
                IntegerJoins(),
                IntegerProducts(),
                IntegerResizes(),
                IntegerRows(),
                HoistPastConcat(),
                HoistPastMoves(),
            )
        ),
        IntegerTopK(),
        ShareThresholds(),
        ChainsToRequantisers(min(max_threshold_bits, MAX_THRESHOLD_BITS)),
        CurvesToTables(max_threshold_bits),
        ChainsToThresholds(max_threshold_bits),
        AbsorbSigns(),
        FoldConstants(keep="nothing"),
        InferDatatypes(),
    )


PIPELINE = pipeline()
