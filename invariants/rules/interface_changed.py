from leeboard.invariants.rule import Change, Example, Findings, Rule


class InterfaceChanged(Rule):
    """The graph has lost, gained or reordered an input or an output.

    Drivers and test benches take inputs and outputs by position. An initializer that is also
    listed as an input does not count. `interface` allows the change.
    """

    name = "interface-changed"
    facets = ("dtype", "shape")
    fix = "keep the inputs and outputs and their order, or allow `interface`"
    bad = Example(
        before="g (float[4] x) => (float[4] y, float[4] z) { y = Relu(x) z = Neg(x) }",
        model="g (float[4] x) => (float[4] z, float[4] y) { y = Relu(x) z = Neg(x) }",
    )
    good = Example(
        before="g (float[4] x) => (float[4] y, float[4] z) { y = Relu(x) z = Neg(x) }",
        model="g (float[4] x) => (float[4] y, float[4] z) { z = Neg(x) y = Relu(x) }",
    )

    def changes(self, change: Change) -> Findings:
        if change.contract.allows("interface"):
            return
        matching = change.matching
        for role, ports in (("input", matching.inputs), ("output", matching.outputs)):
            for name, declared in ports.lost:
                yield self.finding(f"{role} {name} is gone", tensor=name, before=str(declared))
            for name, declared in ports.added:
                yield self.finding(f"{role} {name} is new", tensor=name, after=str(declared))
            if ports.moved:
                now = change.after.graph.inputs if role == "input" else change.after.graph.outputs
                kept = dict.fromkeys(new.name for _, new in ports.pairs)
                yield self.finding(
                    f"the {role}s were reordered: {ports.moved.name} has another place",
                    tensor=ports.moved.name,
                    before=", ".join(old.name for old, _ in ports.pairs),
                    after=", ".join(name for name, _ in now if name in kept),
                )
            for old, new in ports.pairs:
                if (old.type.dtype and new.type.other) or (old.type.other and new.type.dtype):
                    message = f"{role} {new.name} changed between a tensor and a collection"
                    yield self.finding(message, tensor=new.name)
                elif old.type.dtype and not new.type.dtype:
                    message = f"{role} {new.name} no longer declares an element type"
                    yield self.finding(message, tensor=new.name, before=old.type.dtype)
