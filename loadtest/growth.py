"""Varied copies of a log. Plain repeats would flatter dictionaries and compression."""

import re
import string
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from random import Random

from loadtest.matching import Record, walk_fields

_TIME = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?")
# Times that are not ISO's: an access log's, and one that is split over two keys.
_OTHER_TIMES = {
    rb"\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d": "%d/%b/%Y:%H:%M:%S",
    rb"date=\d{4}-\d\d-\d\d time=\d\d:\d\d:\d\d": "date=%Y-%m-%d time=%H:%M:%S",
}
_ADDRESS = re.compile(rb"(?<![^\n =])\d{1,3}(?:\.\d{1,3}){3}(?= )")
# Shorter numbers are mostly codes, such as a status or a well-known port.
_NUMBER = rb"(?<![^\n ,=])\d{4,}(?=[\n ,])"
_GUID = rb"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_IDENTIFIER_KEY = re.compile(r"(id|port|_p)$", re.IGNORECASE)
# A field with fewer values than this is a code, such as an event type, and stays as it is.
_MIN_DISTINCT_VALUES = 64
# A character is swapped only within its alphabet, so that numbers, hex and its `0x` stay well formed.
_ALPHABETS = (string.digits, "abcdef", "ABCDEF", "ghijklmnopqrstuvwyz", "GHIJKLMNOPQRSTUVWYZ")
_REAL_YEARS = range(1970, 3000)
_MICROSECONDS_PER_HOUR = 3_600_000_000


def varied_copies(log: bytes, sample: Iterable[Record], rng: Random) -> Iterator[bytes]:
    """Endless copies of a JSON log, each with later times and other ids, ports and measurements."""
    patterns = []
    if keys := _variable_keys(sample):
        names = b"|".join(re.escape(key.encode()) for key in sorted(keys))
        patterns.append(rb'"(?:%b)"\s*:\s*(?:"([\w{}-]+)|([\d.]+))' % names)
    return _copies(log, patterns, rng)


def varied_text_copies(log: bytes, rng: Random) -> Iterator[bytes]:
    """The same for other formats, in which IP addresses and all long numbers change."""
    return _copies(log, [*_OTHER_TIMES, _ADDRESS.pattern, _NUMBER], rng)


def _copies(log: bytes, patterns: Iterable[bytes], rng: Random) -> Iterator[bytes]:
    pieces = _split_at_variable_text(log, [_TIME.pattern, _GUID, *patterns])
    originals = pieces[1::2]
    distinct = set(originals)
    times = {text: time for text in distinct if (time := _read_time(text))}
    addresses = {text for text in distinct if _ADDRESS.match(text + b" ")}
    identifiers = {text for text in distinct - times.keys() - addresses if not _TIME.fullmatch(text)}
    shift = timedelta()
    while True:
        shift += timedelta(hours=1, microseconds=rng.randrange(_MICROSECONDS_PER_HOUR))
        swaps, octets = _shuffled_alphabets(rng), rng.sample(range(256), 256)
        replacements = {
            text: (time + shift).strftime(form).encode()[: len(text)] for text, (time, form) in times.items()
        }
        replacements |= {text: _swap_host(text, octets) for text in addresses}
        replacements |= {text: _swap_tail(text, swaps) for text in identifiers}
        pieces[1::2] = [replacements.get(text, text) for text in originals]
        yield b"".join(pieces)


def _variable_keys(sample: Iterable[Record]) -> set[str]:
    values: dict[str, set[object]] = {}
    for record in sample:
        for (*_, key), value in walk_fields(record):
            if isinstance(value, float) or (isinstance(value, int | str) and _IDENTIFIER_KEY.search(key)):
                values.setdefault(key, set()).add(value)
    return {key for key, distinct in values.items() if len(distinct) >= _MIN_DISTINCT_VALUES}


def _split_at_variable_text(log: bytes, patterns: Iterable[bytes]) -> list[bytes]:
    """Fixed text at the even indexes and variable text at the odd ones."""
    pieces, end = [], 0
    for match in re.finditer(b"|".join(patterns), log):
        value_group = match.lastindex or 0
        pieces += [log[end : match.start(value_group)], match[value_group]]
        end = match.end(value_group)
    return [*pieces, log[end:]]


def _read_time(text: bytes) -> tuple[datetime, str] | None:
    """The time and its format, unless the text is none or is a placeholder, such as 0000-00-00 00:00:00."""
    with suppress(ValueError):
        if _TIME.fullmatch(text):
            time = datetime.fromisoformat(text.decode())
            form = f"%Y-%m-%d{chr(text[len('yyyy-mm-dd')])}%H:%M:%S.%f"
            return (time, form) if time.year in _REAL_YEARS else None
        for pattern, form in _OTHER_TIMES.items():
            if re.fullmatch(pattern, text):
                return datetime.strptime(text.decode(), form), form
    return None


def _swap_host(address: bytes, octets: list[int]) -> bytes:
    network, _, host = address.rpartition(b".")
    return b"%b.%d" % (network, octets[int(host) % len(octets)])


def _shuffled_alphabets(rng: Random) -> bytes:
    shuffled = "".join("".join(rng.sample(alphabet, len(alphabet))) for alphabet in _ALPHABETS)
    return bytes.maketrans("".join(_ALPHABETS).encode(), shuffled.encode())


def _swap_tail(text: bytes, swaps: bytes) -> bytes:
    """Keeps the first third, and with it a number's magnitude and an id's prefix."""
    kept = len(text) // 3 + 1
    return text[:kept] + text[kept:].translate(swaps)
