from leeboard.invariants.rule import Rule


class VitisWidth(Rule):
    """A layer is folded wider than Vitis HLS accepts, so the C++ would not synthesise.

    An AXI stream port has at most 4,096 bits, a stream between layers 8,191 (`AP_INT_MAX_W`), and
    the weights or thresholds that a layer reads in one cycle 65,536. Automatic folding passes these
    only to reach a target frame rate. The Verilog has no such limits.
    """

    name = "vitis-width"
    severity = "warning"
    bad = '{"Thresholding_rtl_0": {"PE": 196}}  # 196 float32 inputs: 6,272 bits'
    good = '{"Thresholding_rtl_0": {"PE": 112}}  # 3,584 bits'
