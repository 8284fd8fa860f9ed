"""Markdown for stdout, and progress for stderr."""

import os
import platform
import re
import sys
from collections.abc import Sequence
from pathlib import Path

Row = dict[str, str]


def progress(message: str) -> None:
    print(message, file=sys.stderr)


def markdown(rows: Sequence[Row], method: str, versions: Sequence[str]) -> str:
    """A table whose headings are the rows' keys, then how and where it was measured."""
    headings = list(rows[0])
    lines = [headings, ["---"] * len(headings), *(list(row.values()) for row in rows)]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return f"{table}\n\n{method}\n\nMachine: {machine()}. Versions: {', '.join(versions)}."


def machine() -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory_gib:.0f} GiB, {platform.system()} {platform.release()}"
    )
