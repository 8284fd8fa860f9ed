"""Sizes, in powers of ten as throughput figures are."""

import re

MB = 1_000_000
_BYTES_BY_UNIT = {"": 1, "KB": 1_000, "MB": MB, "GB": 1_000 * MB}


def byte_size(text: str) -> int:
    """Reads `2MB`, `1.5 GB` or a count of bytes."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG]B|)", text.upper())
    size = round(float(match[1]) * _BYTES_BY_UNIT[match[2]]) if match else 0
    if size == 0:
        raise ValueError(f"{text!r} is not a size")
    return size


def megabytes(size: int) -> str:
    if size < MB // 10:
        return f"{size / 1000:.1f} KB"
    return f"{size / MB:,.{2 if size < 10 * MB else 0}f} MB"
