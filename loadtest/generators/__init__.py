"""Endless, seeded streams of log lines. Each has a schema of the same name in `schemas/`.

Lines are formatted as text, several times faster than `json.dumps`, so values are held already escaped.
"""

from collections.abc import Callable, Iterator
from random import Random

from loadtest.generators import application, disorder, dns, firewall, hosts, requests, web, windows

GENERATORS: dict[str, Callable[[Random], Iterator[str]]] = {
    "flat": dns.lines,
    "wide": windows.lines,
    "nested": application.lines,
    "short": requests.lines,
    "shuffled": disorder.shuffled_lines,
    "access": web.access_lines,
    "syslog": hosts.syslog_lines,
    "cef": firewall.cef_lines,
    "pairs": firewall.pair_lines,
    "numeric": firewall.numeric_rows,
    "quoted": hosts.audit_rows,
    "windows-xml": windows.xml_lines,
    "grok": web.application_lines,
    "mixed": disorder.mixed_lines,
}
