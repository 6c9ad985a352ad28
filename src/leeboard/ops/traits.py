"""What can be said of an op, whatever its attributes. `catalogue` says which ops have which."""

from enum import Flag, auto


class Trait(Flag):
    ELEMENTWISE = auto()  # Each output depends on the inputs in its own place.
    MONOTONE = auto()  # With its other operands constant, it never rises and falls in its first.
    SLOPED = auto()  # It is monotone only while its slope or `alpha` is not negative.
    EITHER_SIDE = auto()  # It is monotone in its second operand too.
    BENDS_BACK = auto()  # An activation that is not monotone.
    PARTIAL = auto()  # Some operands give NaN or infinity.
    ARITHMETIC = auto()  # One of the four basic operations.
    SUM = auto()  # It adds or subtracts its operands.
    COMPARES = auto()  # It compares its first operand with another.
    STEPPED = auto()  # Its result jumps, so that rounding can carry a value across a boundary.
    EXACT = auto()  # It picks, copies or negates values, and so rounds none.

    QUANTISER = auto()  # It puts values on a grid, or takes them off it.
    LEVELS = auto()  # A quantiser whose float result is whole levels, scaled and shifted.

    # Each of these four implies the next.
    COPIES = auto()  # Every output is its first input.
    REORDERS = auto()  # Every output has the elements of its first input, in some order.
    MOVES = auto()  # Its outputs have elements of its first input, each at most once.
    SELECTS = auto()  # Its outputs have elements of its first input, chosen by their place.
    RESHAPES = auto()  # It reorders nothing, and changes only the shape.
    PADS = auto()  # It adds elements of one value.
    RESIZES = auto()  # It repeats or interpolates pixels.

    POOL = auto()  # It reduces a sliding window.
    MAXIMUM = auto()  # It keeps the largest of several elements.
    TOTALS = auto()  # It sums or averages several elements.
    PRODUCT = auto()  # A convolution or a matrix product.
    NORMALISES = auto()  # It rescales by statistics, stored or of the sample.
    SOFTMAX = auto()  # A normalisation that keeps the order along its axis.
    RANKS = auto()  # It gives the indices of the largest or smallest elements.

    CHANNELS_FIRST = auto()
    CHANNELS_LAST = auto()
    READS_SHAPE = auto()  # Its result depends on its input's shape alone.
    RANDOM = auto()
    CONTROL_FLOW = auto()
    PARTITION = auto()  # It stands for the model in another file.


PASSES_ON = Trait.COPIES | Trait.REORDERS | Trait.MOVES | Trait.SELECTS | Trait.EXACT
ROUNDS_TO_GRID = Trait.ELEMENTWISE | Trait.QUANTISER | Trait.STEPPED
GIVES_LEVELS = ROUNDS_TO_GRID | Trait.LEVELS | Trait.MONOTONE
