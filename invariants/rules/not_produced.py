from leeboard.invariants.rule import Rule


class NotProduced(Rule):
    """The config asks for something that this build did not make or check.

    Bitfiles and drivers need Vivado. Simulation and synthesis need their tools on PATH. FINN's
    settings that steer those tools, or methods that Leeboard replaces, are listed in one note.
    """

    name = "not-produced"
    severity = "warning"
    bad = 'generate_outputs = ["bitfile"]'
    good = 'generate_outputs = ["estimate_reports", "stitched_ip"]'
