"""What the pytest plugin tells `check_pass`, and what it hears back. This imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path


@dataclass
class Session:
    """The defaults for arguments that a call leaves out; None is the engine's own default.

    `summaries` collects one line for each call, and is None outside pytest.
    """

    seed: int = 0
    examples: int | None = None
    seconds: float | None = None
    folder: Path = Path(".leeboard", "failures")
    summaries: list[str] | None = None


SESSION = Session()
