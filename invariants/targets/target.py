"""What a target file says, as records. Each field has the name of its key in the file."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Limit:
    """Conditions on the nodes of `ops` (all, if it is empty) for which `when` holds.

    Those on types and shapes apply to each input and output that is not a constant.
    """

    ops: tuple[str, ...] = ()
    when: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    max_bits: int | None = None
    min_rank: int | None = None
    max_rank: int | None = None
    axis: int | str | None = None
    min_dim: int | None = None
    max_dim: int | None = None
    multiple_of: int | None = None
    static_shapes: bool = False
    dynamic_batch: bool = False
    attributes: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    otherwise: str = "host"
    why: str = ""


@dataclass(frozen=True)
class Target:
    name: str
    description: str = ""
    ops: tuple[str, ...] = ()
    kernels: str = ""
    host: str = "anywhere"
    min_opset: int | None = None
    max_opset: int | None = None
    max_ir_version: int | None = None
    tools: Mapping[str, str] = field(default_factory=dict)
    limits: tuple[Limit, ...] = ()
