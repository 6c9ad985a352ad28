"""What folding, FIFO sizing and targets report of a design."""

from leeboard.diagnostics.code import Code


class UnreachableTarget(Code):
    """No folding reaches the target frame rate, so the design is folded for the best there is.

    A layer moves at most one pixel, or one position of its kernel, in a cycle, and a folding file
    may hold it to less. The finding names that layer. It is a note if no target was given.
    """

    name = "unreachable-target"
    severity = "warning"
    bad = "leeboard build model.onnx -o out --target-fps 1000000000"
    good = "leeboard build model.onnx -o out --target-fps 10000"


class OverBudget(Code):
    """The design does not fit its board or resource budget at the rate that was asked for.

    It is folded for the fastest rate that does fit. If none does, the finding says what there is
    too much of. The figures are estimates, for layers and width converters.
    """

    name = "over-budget"
    severity = "warning"
    bad = '{"board": "Pynq-Z1", "target_fps": 1000000}'
    good = '{"board": "ZCU104", "target_fps": 1000000}'


class CostlyFolding(Code):
    """A folding file takes at least one and a half times the area that its frame rate needs.

    The file is still applied. The finding gives both estimates, the layers that differ most, and
    the target with which automatic folding reaches the same rate.
    """

    name = "costly-folding"
    severity = "note"
    bad = '{"MVAU_hls_0": {"PE": 1, "SIMD": 1}, "MVAU_hls_1": {"PE": 64, "SIMD": 64}}'
    good = '{"MVAU_hls_0": {"PE": 8, "SIMD": 8}, "MVAU_hls_1": {"PE": 8, "SIMD": 8}}'


class FoldingConflict(Code):
    """A folding file gives a depthwise window one SIMD, and the layer that reads it another PE.

    Such a window sends all the taps of SIMD channels before the next channels. A width converter
    would mix the groups up, so both layers get the larger of the two values.
    """

    name = "folding-conflict"
    severity = "warning"
    bad = '{"ConvolutionInputGenerator_rtl_0": {"SIMD": 16}, "Pool_hls_0": {"PE": 64}}'
    good = '{"ConvolutionInputGenerator_rtl_0": {"SIMD": 16}, "Pool_hls_0": {"PE": 16}}'


class UnmatchedFoldingEntry(Code):
    """An entry of a folding or specialisation file means no layer of the design.

    The entry is not applied, and the layer that it was meant for is folded automatically. The
    name is misspelt, or the file was written for another network or other build options.
    """

    name = "unmatched-folding-entry"
    severity = "warning"
    bad = '{"MVA_hls_3": {"PE": 10, "SIMD": 8}}'
    good = '{"MVAU_hls_3": {"PE": 10, "SIMD": 8}}'


class UnsupportedFoldingSetting(Code):
    """A folding or specialisation file has a setting that Leeboard does not apply.

    It is a warning where the design then does less than was asked, or the setting is unknown. It
    is a note where the setting only tunes FINN's own implementation of a layer.
    """

    name = "unsupported-folding-setting"
    severity = "warning"
    bad = '{"MVAU_hls_0": {"PE": 4, "SIMD": 8, "runtime_writeable_weights": 1}}'
    good = '{"MVAU_hls_0": {"PE": 4, "SIMD": 8, "ram_style": "block"}}'


class FifoEntriesSetAside(Code):
    """A folding file has settings for FIFOs or width converters, which are not used.

    Their numbers and depths belong to FINN's design, whose layers have other timing. Leeboard
    inserts its own, and sizes them for its own layers.
    """

    name = "fifo-entries-set-aside"
    severity = "note"
    bad = '{"StreamingFIFO_rtl_0": {"depth": 512}, "MVAU_hls_0": {"PE": 4, "SIMD": 8}}'
    good = '{"MVAU_hls_0": {"PE": 4, "SIMD": 8}}'


class FifoDepth(Code):
    """A FIFO setting in the config does not give the frame rate that is wanted.

    A depth from `fifo_depths` is kept even if it is too small: the finding says what it costs, and
    what the FIFO needs. One so small that the design stops is reported as `fifo-deadlock`. A
    `fifo_target_fps` beyond the slowest layer's rate is reported here too.
    """

    name = "fifo-depth"
    severity = "warning"
    bad = "[fifo_depths]\nStreamingFIFO_rtl_4 = 2  # fifo_sizing.json gives it 96"
    good = "[fifo_depths]\nStreamingFIFO_rtl_4 = 128"


class VitisWidth(Code):
    """A layer is folded wider than Vitis HLS accepts, so the C++ would not synthesise.

    An AXI stream port has at most 4,096 bits, a stream between layers 8,191 (`AP_INT_MAX_W`), and
    the weights or thresholds that a layer reads in one cycle 65,536. Automatic folding passes these
    only to reach a target frame rate. The Verilog has no such limits.
    """

    name = "vitis-width"
    severity = "warning"
    bad = '{"Thresholding_rtl_0": {"PE": 196}}  # 196 float32 inputs: 6,272 bits'
    good = '{"Thresholding_rtl_0": {"PE": 112}}  # 3,584 bits'


class UramNotInitialised(Code):
    """Weights, thresholds or other constants are in UltraRAM that the device cannot initialise.

    Only a Versal bitstream can give UltraRAM its contents, and Leeboard loads nothing at run time.
    FIFOs and line buffers start empty, and may use any UltraRAM. It is a note if the build names no
    board or part.
    """

    name = "uram-not-initialised"
    severity = "warning"
    bad = '{"MVAU_hls_1": {"ram_style": "ultra"}}  # with --board ZCU104'
    good = '{"MVAU_hls_1": {"ram_style": "block"}}'


class TargetLimit(Code):
    """A node is outside the limits of the back end that `--target` names.

    It is an error where the back end would refuse the model, often with a bare error code, and a
    note where the node only stays on the host. docs/targets.md describes the limits.
    """

    name = "target-limit"
    fix = "change the node to keep the limit, or cut the network before it"
    bad = "For example-npu: DequantizeLinear, then Softmax over [1, 2]."
    good = "For example-npu: DequantizeLinear, then Softmax over [1, 10]."


class TimingMissed(Code):
    """The placed and routed design is too slow for its clock, so no bitstream is kept.

    The finding gives the clock that it reaches, and the layers on its longest path. On an ECP5, a
    clock that is missed by little has been tried with three seeds.
    """

    name = "timing-missed"
    bad = "leeboard build model.onnx -o out --board ULX3S-45F --generate bitfile --clock-ns 3"
    good = "leeboard build model.onnx -o out --board ULX3S-45F --generate bitfile --clock-ns 20"


class DoesNotFit(Code):
    """The synthesised design, with its FIFOs and its shell, needs more than the part has.

    Folding goes by estimates, and a folding file may overrule it. These are the tools' own counts,
    unless the estimate is over one and a half times the part: then no tool is started.
    """

    name = "does-not-fit"
    bad = "leeboard build big.onnx -o out --board ULX3S-45F --generate bitfile"
    good = "leeboard build big.onnx -o out --board ULX3S-85F --generate bitfile"
