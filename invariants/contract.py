"""What a pass declares that it may change. No word excuses a contradiction inside the graph."""

from collections.abc import Iterable
from dataclasses import dataclass

from leeboard.support.errors import LeeboardError, suggest

WORDS = {
    "io-names": "inputs and outputs may be renamed",
    "interface": "the number, types and shapes of inputs and outputs may change",
    "precision": "inner float types may change, and values within that precision",
    "datatypes": "QONNX datatypes may be dropped, or replaced by others that hold the values",
    "layouts": "layout annotations may be dropped or replaced",
    "folding": "layers may be folded anew, so that links between them come to need converters",
    "rounding": "float arithmetic may be reordered, so a value on a quantiser's boundary may "
    "land on its other side",
    "quantisation": "tensors may be quantised to 8 bits, and values move as far as that explains",
    "values": "the graph may compute something else, as when preprocessing is merged into it",
}


@dataclass(frozen=True)
class Contract:
    words: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for word in sorted(self.words - WORDS.keys()):
            raise LeeboardError(
                f"{word!r} is not a word that a contract can allow", suggest(word, WORDS)
            )

    @classmethod
    def of(cls, *words: str | Iterable[str]) -> "Contract":
        """From words, lists of words, or words with commas between them."""
        texts = [text for item in words for text in ([item] if isinstance(item, str) else item)]
        return cls(frozenset(word.strip() for text in texts for word in text.split(",") if word))

    @property
    def keeps_function(self) -> bool:
        """Whether the results must stay the same, rounding aside."""
        return self.words.isdisjoint(("values", "quantisation"))

    def allows(self, word: str) -> bool:
        return word in self.words

    def __or__(self, other: "Contract") -> "Contract":
        return Contract(self.words | other.words)
