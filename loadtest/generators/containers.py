"""Any log as containerd writes it on a Kubernetes node."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

_START = datetime.fromisoformat("2026-01-01T00:00:00")
# Real lines are split at 16 KB, which generated ones never reach. So a few are split in half.
SPLIT_EVERY = 1000


def cri_entries(lines: Iterable[bytes]) -> Iterator[bytes]:
    for number, line in enumerate(lines, 1):
        time = (_START + timedelta(microseconds=137 * number)).isoformat(timespec="microseconds")
        prefix = f"{time}{number % 1000:03}Z stdout ".encode()
        half = 0 if number % SPLIT_EVERY else len(line) // 2
        if half:
            yield prefix + b"P " + line[:half] + b"\n"
        yield prefix + b"F " + line[half:]
