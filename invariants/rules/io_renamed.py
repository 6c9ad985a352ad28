from leeboard.invariants.rule import Change, Example, Findings, Rule


class IoRenamed(Rule):
    """An input or an output has another name.

    Callers feed and fetch by name. Inner tensors may be renamed freely, and these under
    `io-names`.
    """

    name = "io-renamed"
    facets = ("name",)
    severity = "warning"
    fix = "keep the name, or allow `io-names`"
    grouped = True
    bad = Example(
        before="g (float[4] x) => (float[4] y) { t = Relu(x) y = Identity(t) }",
        model="g (float[4] x) => (float[4] t) { t = Relu(x) }",
    )
    good = Example(
        before="g (float[4] x) => (float[4] y) { t = Relu(x) y = Identity(t) }",
        model="g (float[4] x) => (float[4] y) { y = Relu(x) }",
    )

    def changes(self, change: Change) -> Findings:
        if change.contract.allows("io-names"):
            return
        for role, old, new in change.ports():
            # Under `interface`, a port may have given way to another tensor.
            replaced = change.contract.allows("interface") and new.name not in change.matching.same
            if old.name != new.name and not replaced:
                yield self.finding(
                    f"{role} {old.name} was renamed to {new.name}",
                    tensor=old.name,
                    before=old.name,
                    after=new.name,
                )
