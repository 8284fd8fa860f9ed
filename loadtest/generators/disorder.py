"""Logs in which one line says little about the next."""

import json
from collections.abc import Iterator
from random import Random

from loadtest.generators import dns, firewall, hosts, values, web

_MISSING_SHARE = 0.15


def shuffled_lines(rng: Random) -> Iterator[str]:
    """DNS records, each with its keys in an order of its own and some of them missing."""
    for line in dns.lines(rng):
        fields = [field for field in json.loads(line).items() if rng.random() >= _MISSING_SHARE]
        rng.shuffle(fields)
        yield json.dumps(dict(fields), separators=(",", ":")) + "\n"


def mixed_lines(rng: Random) -> Iterator[str]:
    """Five formats, with one drawn anew for each line."""
    bare_cef = (line[line.index("CEF:") :] for line in firewall.cef_lines(rng))
    logs = (
        dns.lines(rng),
        web.access_lines(rng),
        hosts.syslog_lines(rng),
        firewall.pair_lines(rng),
        bare_cef,
    )
    log = values.weighted(rng, dict.fromkeys(logs, 1))
    while True:
        yield next(log())
