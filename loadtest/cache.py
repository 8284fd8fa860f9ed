"""Files and results that are slow to make, kept until what they were made from changes."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, cast

from loadtest import WORK_DIR

T = TypeVar("T")


def fingerprint(recipe: object, code: Iterable[str]) -> str:
    """Changes with the recipe, and with the files of this package that the patterns in `code` match."""
    digest = hashlib.sha256(repr(recipe).encode())
    for pattern in code:
        for module in sorted(Path(__file__).parent.glob(pattern)):
            digest.update(module.read_bytes())
    return digest.hexdigest()[:12]


@contextmanager
def whole_or_absent(path: Path) -> Iterator[Path]:
    """Gives a file to write, which takes the name `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remembered(name: str, compute: Callable[[], T]) -> T:
    path = WORK_DIR / "results" / f"{name}.pickle"
    if not path.exists():
        with whole_or_absent(path) as partial:
            partial.write_bytes(pickle.dumps(compute()))
    return cast(T, pickle.loads(path.read_bytes()))
