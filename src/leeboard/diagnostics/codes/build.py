"""What a build reports of its settings, its files and its results."""

from leeboard.diagnostics.code import Code


class NotProduced(Code):
    """The config asks for something that this build did not make or check.

    Bitfiles and drivers need a board that has a shell, and AMD's bitfiles need Vivado. Simulation
    and synthesis need their tools on PATH. FINN's settings that steer those tools, or methods that
    Leeboard replaces, are listed in one note.
    """

    name = "not-produced"
    severity = "warning"
    bad = 'generate_outputs = ["cpp_driver"]'
    good = 'generate_outputs = ["estimate_reports", "stitched_ip"]'


class FileKept(Code):
    """The build kept a file of yours that it would otherwise have replaced.

    A generated file that you edited is moved to `kept/N/` in the build folder, and is no part of
    the new design. A folding file that the build reads stays in place, and the build writes its
    own beside it.
    """

    name = "file-kept"
    severity = "warning"
    bad = "edit out/rtl/leeboard_top.v, then: leeboard build model.onnx -o out"
    good = "edit out/rtl/leeboard_top.v, then: leeboard build model.onnx -o out2"


class StaysOnHost(Code):
    """A convolution or matrix product runs on the host, not on the accelerator.

    The finding says which pass declined it, and why. It is a note before the accelerator, where a
    float input is the usual cause, and a warning after it.
    """

    name = "stays-on-host"
    severity = "warning"
    bad = "x (float) -> MatMul -> Relu -> Quant -> MatMul"
    good = "x (float) -> Quant -> MatMul -> Relu -> Quant -> MatMul"


class RoundingTies(Code):
    """Some values lie so near a quantiser's boundary that float32 rounding decides their side.

    The integer graph has no rounding error, so it may choose the other side; it may also order two
    scores that are equal as integers differently. Such ties are counted, and are no fault. In a
    deep network, one can still change the final output.
    """

    name = "rounding-ties"
    severity = "note"
    bad = "scale 0.1: 0.1 + 0.2 is not 0.3 in float32, so a sum misses its tie"
    good = "scale 0.125: every sum is exact, and so is every output"


class VerificationFailed(Code):
    """A stage of the build computes something else than the stage before it.

    The streamlined graph is compared with the float source, layer by layer, and may differ only by
    rounding ties. From there on Python, C++ and Verilog must agree bit for bit. The message starts
    with the name of the check, and names the first layer that differs where it can.
    """

    name = "verification-failed"
    bad = "a step of your own edits a layer's weights after step_streamline"
    good = "the weights are edited before step_streamline, so the reference has them too"


class SimulationFault(Code):
    """A layer's C++ went wrong while it ran.

    It read an empty stream, left beats unread or crashed; or, under `--sanitize`, ASan or UBSan
    reported it. The finding names the layer and the line.
    """

    name = "simulation-fault"
    bad = "for (unsigned i = 0; i <= PE; ++i) sums[i] = 0;"
    good = "for (unsigned i = 0; i < PE; ++i) sums[i] = 0;"


class Deadlock(Code):
    """The simulated Verilog came to a state in which no layer can move.

    The finding lists the ring of layers that wait for each other, with its full and empty FIFOs.
    The depths that a build chooses cannot deadlock, so it follows from depths given by hand.
    """

    name = "deadlock"
    bad = "leeboard run OUT --fifo-depth StreamingFIFO_rtl_4=0 ...   # a bypass with no room"
    good = "leeboard run OUT --backend rtlsim ..."
