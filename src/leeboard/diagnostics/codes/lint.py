"""What the lint finds in a change, and in a pass's source."""

from leeboard.diagnostics.code import Code


class FaultMended(Code):
    """A graph on which the base's version of a pass goes wrong no longer shows that fault.

    Raised by `leeboard lint --base`. The finding's `before` is the rule of the mended fault.
    """

    name = "fault-mended"
    severity = "note"
    bad = "- dtype = TensorProto.FLOAT\n+ dtype = old.type.tensor_type.elem_type"
    good = "- dtype = TensorProto.FLOAT\n+ element_type = TensorProto.FLOAT"


class ResultChanged(Code):
    """A pass and the base's version of it make different graphs of the same input.

    Raised by `leeboard lint --base`. Names of tensors and nodes do not count. A refactoring should
    give none; the reproducer holds the smallest graph on which the two differ.
    """

    name = "result-changed"
    severity = "note"
    bad = "- depth = 2\n+ depth = 32"
    good = "- depth = 2\n+ depth = DEFAULT_DEPTH  # which is 2"


class LinesNotReached(Code):
    """No graph made a pass run some of the lines that a change touches, so they were not tested.

    Raised by `leeboard lint --base`; a warning if no changed line of the file was reached.
    """

    name = "lines-not-reached"
    severity = "note"
    fix = "give --models that take these branches, such as a recording of the pass's tests"
    bad = "leeboard lint --base main"
    good = "leeboard lint --base main --models recorded"


class SearchCutShort(Code):
    """A limit on CPU time ended a search before it had done its work.

    Raised by `leeboard lint`. A search that does all its work gives one result for one seed, on
    any machine. One that is cut short tries fewer graphs where the machine is slower.
    """

    name = "search-cut-short"
    severity = "note"
    fix = "raise --budget, or set the work with --examples"
    bad = "leeboard lint my_flow --budget 1"
    good = "leeboard lint my_flow --examples 100"


class FirstInputOnly(Code):
    """A pass's source rewires only the first input of a node that matches.

    `Mul(x, x)` reads one tensor twice, and keeps the old one as its second operand. Raised by
    `leeboard lint`; a warning if the pass also has a `dangling-tensor` or a `value-change`.
    """

    name = "first-input-only"
    severity = "note"
    fix = "replace every input that matches"
    bad = "node.input[list(node.input).index(old)] = new"
    good = "node.input[:] = [new if name == old else name for name in node.input]"


class HardCodedDtype(Code):
    """A pass's source gives a new tensor a fixed element type.

    That is right until the tensor stands for one of another type, as the int64 indices after a
    LabelSelect do. Raised by `leeboard lint`; a warning if the pass also has a `dtype-drift`.
    """

    name = "hard-coded-dtype"
    severity = "note"
    fix = "take the element type from the tensor that the new one stands for"
    bad = "helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)"
    good = "helper.make_tensor_value_info(name, old.type.tensor_type.elem_type, shape)"


class RemovalWhileIterating(Code):
    """A pass's source removes entries from a list of the graph in a loop over that list.

    The loop then skips the entry after each one removed, so the second of two like nodes stays.
    Raised by `leeboard lint`; a warning if the pass is also `not-idempotent`.
    """

    name = "removal-while-iterating"
    severity = "note"
    fix = "loop over a copy of the list"
    bad = "for node in graph.node:\n    graph.node.remove(node)"
    good = "for node in list(graph.node):\n    graph.node.remove(node)"


class SharedConstantEdited(Code):
    """A pass's source overwrites a constant, and never asks which nodes read it.

    Exporters merge equal constants, so the edit can reach another node. Raised by `leeboard lint`;
    a warning if the pass also has a `value-change`.
    """

    name = "shared-constant-edited"
    severity = "note"
    fix = "store the new values under a new name, and point only this node at it"
    bad = "model.set_initializer(node.input[1], weights * scale)"
    good = (
        "name = model.make_new_valueinfo_name()\n"
        "model.set_initializer(name, weights * scale)\n"
        "node.input[1] = name"
    )
