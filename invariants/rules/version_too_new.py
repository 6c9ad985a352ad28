from leeboard.invariants.rule import Change, Example, Findings, Rule
from leeboard.ops.runtime import loads_versions

_MODEL = '<ir_version: 8, opset_import: ["": {}]>\ng (float[4] x) => (float[4] y) {{ y = Relu(x) }}'


class VersionTooNew(Rule):
    """A pass raised the opset or the IR version past what the installed onnxruntime loads.

    `onnx.helper.make_model` stamps a model with the newest versions that onnx knows, and
    onnxruntime follows some months behind.
    """

    name = "version-too-new"
    fix = "give the new model the opset imports and the ir_version of the old one"
    bad = Example(before=_MODEL.format(13), model=_MODEL.format(99))
    good = Example(before=_MODEL.format(13), model=_MODEL.format(17))

    def changes(self, change: Change) -> Findings:
        old, new = (
            (model.ir_version, model.opsets.get("", 0))
            for model in (change.before.model, change.after.model)
        )
        if old != new and new[1] and not loads_versions(*new) and loads_versions(*old):
            before, after = (f"IR version {ir} and opset {opset}" for ir, opset in (old, new))
            yield self.finding(
                f"the model went from {before} to {after}, which onnxruntime does not load",
                before=before,
                after=after,
            )
