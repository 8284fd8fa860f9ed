"""Values with the spread that real logs have: a few common ones and a long tail."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from itertools import accumulate
from random import Random
from typing import TypeVar

T = TypeVar("T")

_DRAWS_AT_ONCE = 1024
_START_SECONDS = int(datetime(2026, 3, 2, 8, tzinfo=UTC).timestamp())
_SYLLABLES = [onset + vowel for onset in [*"bcdfghklmnprstvz", "st", "tr", "cl", "sh"] for vowel in "aeiou"]


def weighted(rng: Random, weights: Mapping[T, float]) -> Callable[[], T]:
    """A function that draws one of the keys, each as often as its weight says."""
    values, cumulative = list(weights), list(accumulate(weights.values()))

    def draws() -> Iterator[T]:
        while True:
            yield from rng.choices(values, cum_weights=cumulative, k=_DRAWS_AT_ONCE)

    return draws().__next__


def zipf(rng: Random, values: Iterable[T]) -> Callable[[], T]:
    """A function that draws the nth value 1/n as often as the first."""
    return weighted(rng, {value: 1 / rank for rank, value in enumerate(dict.fromkeys(values), start=1)})


def clock(rng: Random, events_per_second: float) -> Iterator[int]:
    """Epoch microseconds of events that arrive at random."""
    now = _START_SECONDS * 1_000_000
    while True:
        now += int(rng.expovariate(events_per_second) * 1_000_000)
        yield now


def iso_time(epoch_microseconds: int, fraction_digits: int = 6) -> str:
    seconds, fraction = divmod(epoch_microseconds, 1_000_000)
    return f"{_formatted_second(seconds, '%Y-%m-%dT%H:%M:%S')}.{f'{fraction:06}'[:fraction_digits]}Z"


def formatted_time(epoch_microseconds: int, strftime_format: str) -> str:
    return _formatted_second(epoch_microseconds // 1_000_000, strftime_format)


@lru_cache(maxsize=16)
def _formatted_second(epoch_seconds: int, strftime_format: str) -> str:
    return datetime.fromtimestamp(epoch_seconds, UTC).strftime(strftime_format)


def word(rng: Random) -> str:
    return "".join(rng.choices(_SYLLABLES, k=rng.randint(2, 4)))


def phrase(rng: Random, fewest_words: int, most_words: int) -> str:
    return " ".join(word(rng) for _ in range(rng.randint(fewest_words, most_words)))


def hex_digits(rng: Random, count: int) -> str:
    return rng.randbytes(count // 2).hex()


def guid(rng: Random) -> str:
    digits = hex_digits(rng, 32)
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def private_address(rng: Random) -> str:
    return f"10.{rng.randrange(40, 48)}.{rng.randrange(16)}.{rng.randrange(1, 255)}"


def public_address(rng: Random) -> str:
    return f"{rng.randrange(11, 224)}.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randrange(1, 255)}"


def ephemeral_port(rng: Random) -> int:
    return 32768 + rng.getrandbits(15)


def escaped(text: str) -> str:
    """`text` as it stands between the quotes of a JSON string."""
    return json.dumps(text, ensure_ascii=False)[1:-1]
