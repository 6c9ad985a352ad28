from leeboard.invariants.rule import Rule


class Deadlock(Rule):
    """The simulated Verilog came to a state in which no layer can move.

    The finding lists the ring of layers that wait for each other, with its full and empty FIFOs.
    The depths that a build chooses cannot deadlock, so it follows from depths given by hand.
    """

    name = "deadlock"
    bad = "leeboard run OUT --fifo-depth StreamingFIFO_rtl_4=0 ...   # a bypass with no room"
    good = "leeboard run OUT --backend rtlsim ..."
