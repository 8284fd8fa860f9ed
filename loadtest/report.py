"""Markdown for stdout, and progress for stderr."""

import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Row = dict[str, str]
# MB per CPU-second, by input and then by tool.
Speeds = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Score:
    """A figure beside its target. A miss is shown, and fails nothing."""

    path: str
    reached: str
    target: str
    is_met: bool

    @classmethod
    def at_least(cls, path: str, figure: float, least: float, form: str) -> "Score":
        return cls(path, form.format(figure), f"at least {form.format(least)}", figure >= least)

    @classmethod
    def under(cls, path: str, figure: float, limit: float, form: str) -> "Score":
        return cls(path, form.format(figure), f"under {form.format(limit)}", figure < limit)


@dataclass(frozen=True)
class Report:
    markdown: str
    scores: Sequence[Score] = ()
    speeds: Speeds = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.markdown}\n\n{score_table(self.scores)}" if self.scores else self.markdown


def progress(message: str) -> None:
    print(message, file=sys.stderr)


def markdown(rows: Sequence[Row], method: str, versions: Sequence[str]) -> str:
    """A table whose headings are the rows' keys, then how and where it was measured."""
    return f"{_table(rows)}\n\n{method}\n\nMachine: {machine()}. Versions: {', '.join(versions)}."


def score_table(scores: Sequence[Score]) -> str:
    return _table(
        [
            {
                "Path": each.path,
                "Reached": each.reached,
                "Target": each.target,
                "Met": "yes" if each.is_met else "**no**",
            }
            for each in scores
        ]
    )


def _table(rows: Sequence[Row]) -> str:
    headings = list(rows[0])
    lines = [headings, ["---"] * len(headings), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def machine() -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory_gib:.0f} GiB, {platform.system()} {platform.release()}"
    )
