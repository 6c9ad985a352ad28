from leeboard.invariants.rule import Rule


class FileKept(Rule):
    """The build kept a file of yours that it would otherwise have replaced.

    A generated file that you edited is moved to `kept/N/` in the build folder, and is no part of
    the new design. A folding file that the build reads stays in place, and the build writes its
    own beside it.
    """

    name = "file-kept"
    severity = "warning"
    bad = "edit out/rtl/leeboard_top.v, then: leeboard build model.onnx -o out"
    good = "edit out/rtl/leeboard_top.v, then: leeboard build model.onnx -o out2"
