from leeboard.invariants.rule import Rule


class FoldingConflict(Rule):
    """A folding file gives a depthwise window one SIMD, and the layer that reads it another PE.

    Such a window sends all the taps of SIMD channels before the next channels. A width converter
    would mix the groups up, so both layers get the larger of the two values.
    """

    name = "folding-conflict"
    severity = "warning"
    bad = '{"ConvolutionInputGenerator_rtl_0": {"SIMD": 16}, "Pool_hls_0": {"PE": 64}}'
    good = '{"ConvolutionInputGenerator_rtl_0": {"SIMD": 16}, "Pool_hls_0": {"PE": 16}}'
