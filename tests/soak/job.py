"""What a round asks of a module, and what the module's success then claims."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# The campaign's kubelets read their directory this often, in seconds, so that a watch past a rescan is short.
RESCAN = 10


def _nothing() -> None:
    return None


@dataclass
class Job:
    """Success claims `claim`, which `holds` tells from the answer to `question`.

    Once no fault is left, `lasts` says why a success was false after all, and `harm` what a failure has made worse.
    """

    module: str
    options: dict[str, Any]
    claim: str
    question: Callable[[], Any]
    holds: Callable[[Any], bool] = bool
    must_succeed: bool = True
    lasts: Callable[[], str | None] = _nothing
    harm: Callable[[], str | None] = _nothing
    clean_up: Callable[[], object] = _nothing
    manifests: dict[str, set[bytes]] = field(default_factory=dict)
    planted: list[str] = field(default_factory=list)
