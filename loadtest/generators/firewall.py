"""One firewall's sessions, as key=value pairs, as CEF and as rows of numbers."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from loadtest.generators import values

_SERVICES = {
    (443, "TCP", "HTTPS"): 55,
    (53, "UDP", "DNS"): 25,
    (80, "TCP", "HTTP"): 8,
    (445, "TCP", "SMB"): 5,
    (123, "UDP", "NTP"): 3,
    (22, "TCP", "SSH"): 2,
    (3389, "TCP", "RDP"): 2,
}
_COUNTRIES = ("United States", "Germany", "Ireland", "Netherlands", "United Kingdom", "Japan", "Brazil")


class _Session(NamedTuple):
    time: int
    number: int
    device: str
    source: str
    source_port: int
    user: str
    destination: str
    country: str
    host: str
    service: tuple[int, str, str]
    rule: tuple[int, str]
    is_allowed: bool
    sent: int
    received: int
    seconds: int


def pair_lines(rng: Random) -> Iterator[str]:
    """Text is quoted, and the keys depend on the verdict."""
    for each in _sessions(rng):
        port, protocol, service = each.service
        user = f' user="{each.user}"' if each.user else ""
        outcome = (
            f'action="accept" hostname="{each.host}" duration={each.seconds} sentbyte={each.sent} '
            f"rcvdbyte={each.received} sentpkt={_packets(each.sent)} rcvdpkt={_packets(each.received)}"
            if each.is_allowed
            else f'action="deny" score={rng.randrange(5, 50)} msg="Denied by {each.rule[1]}"'
        )
        yield (
            f'time={values.iso_time(each.time)} devname="{each.device}" type="traffic" '
            f'level="{"notice" if each.is_allowed else "warning"}" sessionid={each.number} '
            f"srcip={each.source} srcport={each.source_port}{user} dstip={each.destination} dstport={port} "
            f'dstcountry="{each.country}" proto={protocol} service="{service}" policyid={each.rule[0]} '
            f'policyname="{each.rule[1]}" {outcome}\n'
        )


def cef_lines(rng: Random) -> Iterator[str]:
    """Behind a syslog header, as CEF is sent. Some values hold spaces, and none an escape."""
    for each in _sessions(rng):
        port, protocol, service = each.service
        user = f" suser={each.user}" if each.user else ""
        event, outcome = (
            (
                "100|Session closed|3",
                f"act=allow dhost={each.host} out={each.sent} in={each.received} cn1={each.seconds} "
                "cn1Label=Elapsed seconds",
            )
            if each.is_allowed
            else ("200|Session denied|6", f"act=deny msg=Denied {service} from {each.source}")
        )
        yield (
            f"<134>{values.formatted_time(each.time, '%b %e %H:%M:%S')} {each.device} "
            f"CEF:0|Example|Edge Firewall|11.2|{event}|rt={each.time // 1000} externalId={each.number} "
            f"dvchost={each.device} src={each.source} spt={each.source_port}{user} dst={each.destination} "
            f"dpt={port} proto={protocol} app={service} cs1={each.rule[1]} cs1Label=Rule "
            f"cs2={each.country} cs2Label=Destination country {outcome}\n"
        )


def numeric_rows(rng: Random) -> Iterator[str]:
    yield "Session,SourcePort,DestinationPort,NatPort,Rule,Action,Sent,Received,Packets,Seconds,RoundTrip\n"
    for each in _sessions(rng):
        start = f"{each.number},{each.source_port},{each.service[0]}"
        if each.is_allowed:
            yield (
                f"{start},{values.ephemeral_port(rng)},{each.rule[0]},allow,{each.sent},{each.received},"
                f"{_packets(each.sent + each.received)},{each.seconds},{rng.lognormvariate(3, 1):.2f}\n"
            )
        else:
            yield f"{start},0,{each.rule[0]},deny,{rng.randrange(60, 80)},0,1,0,\n"


def _sessions(rng: Random) -> Iterator[_Session]:
    device = values.zipf(rng, (f"fw-{values.word(rng)}" for _ in range(8)))
    client = values.zipf(
        rng, ((values.private_address(rng), rng.choice(["", values.word(rng)])) for _ in range(3000))
    )
    server = values.zipf(
        rng,
        (
            (values.public_address(rng), rng.choice(_COUNTRIES), f"{values.word(rng)}.com")
            for _ in range(9000)
        ),
    )
    rule = values.zipf(rng, ((number, values.phrase(rng, 1, 3)) for number in range(1, 80)))
    service = values.weighted(rng, _SERVICES)
    for count, now in enumerate(values.clock(rng, events_per_second=2000)):
        source, user = client()
        yield _Session(
            now,
            # Sessions end in another order than they began.
            40_000_000 + count - int(rng.expovariate(1 / 3000)),
            device(),
            source,
            values.ephemeral_port(rng),
            user,
            *server(),
            service(),
            rule(),
            is_allowed=rng.random() < 0.8,
            sent=int(rng.lognormvariate(6.5, 1.5)),
            received=int(rng.lognormvariate(8, 2)),
            seconds=int(rng.expovariate(1 / 20)),
        )


def _packets(size: int) -> int:
    return 1 + size // 900
