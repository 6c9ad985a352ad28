from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.invariants.rule import Example, Findings, Rule, Snapshot
from leeboard.support.errors import LeeboardError

_EXAMPLE = r"""
    <ir_version: 8, opset_import: ["": 17, "finn.custom_op.fpgadataflow.rtl": 1],
     metadata_props: ["leeboard_fifo_certificate": "{\"format_version\": 1, \"period\": [%d, 1],
       \"times\": [\"AXicY2AEAAADAAI=\", \"AXicYwIAAAMAAw==\"],
       \"pace\": null, \"limit\": null, \"binding\": {}}"]>
    g (float[1, 2] x) => (float[1, 2] y) {
      y = finn.StreamingDataWidthConverter_rtl
        <shape = [1, 2], inWidth = 1, outWidth = 2, dataType = "BINARY"> (x)
    }
"""


class FifoCertificate(Rule):
    """The proof of a design's FIFO depths does not hold for the design that carries it.

    `step_set_fifo_depths` leaves a certificate in the model's metadata: a schedule that repeats at
    the reported cycles a frame, and for each FIFO the cycle of waits that forbids one slot less.
    After any change to a depth, a folding or the certificate itself, the design may be slower than
    its report says, or deadlock. In the bad example, two beats are claimed to take one cycle.
    """

    name = "fifo-certificate"
    fix = "run step_set_fifo_depths after the last change, and set depths through `fifo_depths`"
    bad = Example(_EXAMPLE % 1)
    good = Example(_EXAMPLE % 2)

    def flaws(self, snapshot: Snapshot) -> Findings:
        if not snapshot.model.metadata:
            return
        from leeboard.hardware.sizing import CERTIFICATE_KEY

        if (text := snapshot.model.metadata.get(CERTIFICATE_KEY)) is None:
            return
        try:
            yield from self._verify(snapshot, text)
        except LeeboardError as error:
            message = f"the FIFO certificate was not checked: {error.cause}"
            yield NotChecked.finding(message, fix=error.remedy or None)

    def _verify(self, snapshot: Snapshot, text: str) -> Findings:
        from leeboard.hardware.design import read_design
        from leeboard.hardware.sizing.certificate import Certificate
        from leeboard.hardware.sizing.verifier import verify

        try:
            certificate = Certificate.from_text(text)
        except ValueError as error:
            yield self.finding("the FIFO certificate is damaged", why=str(error))
            return
        design = read_design(snapshot.model)
        if flaw := verify(design, certificate):
            nodes = {layer.name: layer.node for layer in design.layers}
            message = f"the FIFO certificate does not hold: {flaw.problem}"
            yield self.finding(message, node=nodes.get(flaw.layer or ""))
