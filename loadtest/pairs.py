"""Works out from a sample what encloses each key's value, so that a peer need do no more than find it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from loadtest import LoadTestError

_PAIR = re.compile(r'(^|[ |])(\w+)=("?)(.*?)\3(?= \w+=|$)')


@dataclass(frozen=True)
class Enclosure:
    opener: str
    # None if the value may hold spaces, and so runs to the next key.
    closer: str | None

    @property
    def pattern(self) -> str:
        value = f"([^{self.closer}]*)" if self.closer else "([^=]*)(?: [a-zA-Z0-9]+=|$)"
        return self.opener.replace("|", r"\|") + value


def enclosures(lines: Iterable[str]) -> dict[str, Enclosure]:
    found: dict[str, Enclosure] = {}
    for line in lines:
        for lead, key, quote, value in _PAIR.findall(line):
            enclosure = Enclosure(f"{lead}{key}={quote}", quote or (None if " " in value else " "))
            if found.setdefault(key, enclosure).opener != enclosure.opener:
                raise LoadTestError(
                    f"the key {key!r} is written in two ways, which the peers are not set up for"
                )
            if enclosure.closer is None:
                found[key] = enclosure
    return found
