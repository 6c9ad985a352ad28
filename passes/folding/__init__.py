"""Specialising layers, and choosing their parallelism from a target, a budget or a FINN file."""

from leeboard.passes.folding.choose import FoldingChoice, choose_folding
from leeboard.passes.folding.folding_file import FoldingFile, folding_document, read_folding_file
from leeboard.passes.folding.resolve import resolve_entries
from leeboard.passes.folding.set_dsp_block import SetDspBlock
from leeboard.passes.folding.set_folding import SetFolding
from leeboard.passes.folding.set_pipelining import SetPipelining
from leeboard.passes.folding.specialize_layers import SpecializeLayers

__all__ = [
    "FoldingChoice",
    "FoldingFile",
    "SetDspBlock",
    "SetFolding",
    "SetPipelining",
    "SpecializeLayers",
    "choose_folding",
    "folding_document",
    "read_folding_file",
    "resolve_entries",
]
