"""What servers say of themselves: RFC 5424 syslog, and an audit trail exported as quoted CSV."""

from collections.abc import Callable, Iterator
from random import Random

from loadtest.generators import values, web


def syslog_lines(rng: Random) -> Iterator[str]:
    host = values.zipf(rng, (f"{values.word(rng)}-{rng.randrange(40):02}.corp.example" for _ in range(300)))
    event = values.weighted(rng, _syslog_events(rng))
    for now in values.clock(rng, events_per_second=600):
        priority, program, message_id, message = event()
        process = "-" if program == "kernel" else rng.randrange(300, 60_000)
        header = f"<{priority}>1 {values.iso_time(now)} {host()} {program} {process} {message_id} -"
        yield f"{header} {message()}\n"


def audit_rows(rng: Random) -> Iterator[str]:
    """All text is quoted, and some holds commas, doubled quotes or letters outside ASCII."""
    user = values.zipf(rng, (_account(rng) for _ in range(4000)))
    operation = values.zipf(rng, (f"{values.word(rng).title()}Changed" for _ in range(50)))
    site = values.zipf(rng, (f"https://files.example/{values.word(rng)}" for _ in range(400)))
    title = values.zipf(rng, (values.phrase(rng, 1, 4) for _ in range(20_000)))
    succeeded = values.weighted(rng, {"true": 95, "false": 5})
    yield "Time,Id,User,DisplayName,ClientIp,UserAgent,Operation,Item,Size,Succeeded,Details\n"
    for now in values.clock(rng, events_per_second=100):
        name = title()
        details = f'Renamed ""{title()}"" to ""{name}"", version {rng.getrandbits(6)}'
        yield (
            f'{values.iso_time(now, fraction_digits=3)},"{values.guid(rng)}",{user()},"{operation()}",'
            f'"{site()}/{name}.docx",{int(rng.lognormvariate(11, 2))},{succeeded()},'
            f'"{details if rng.random() < 0.4 else ""}"\n'
        )


def _account(rng: Random) -> str:
    first, last = values.word(rng), values.word(rng)
    shown = f"{last.title()}{rng.choice(['', '', '', 'é', 'ø'])}, {first.title()}"
    return f'"{first}.{last}@corp.example","{shown}","{values.public_address(rng)}","{web.user_agent(rng)}"'


def _syslog_events(rng: Random) -> dict[tuple[int, str, str, Callable[[], str]], float]:
    user = values.zipf(rng, (values.word(rng) for _ in range(500)))
    address = values.zipf(rng, (values.public_address(rng) for _ in range(8000)))
    unit = values.zipf(rng, (f"{values.word(rng)}.service - {values.phrase(rng, 2, 5)}" for _ in range(150)))
    remark = values.zipf(rng, (values.phrase(rng, 4, 16) for _ in range(1500)))

    def login(verdict: str) -> Callable[[], str]:
        return lambda: f"{verdict} for {user()} from {address()} port {values.ephemeral_port(rng)} ssh2"

    def mail() -> str:
        return (
            f"{values.hex_digits(rng, 10).upper()}: sent to <{user()}@corp.example> through {address()}:25 "
            f"after {rng.expovariate(2):.2f} s (250 2.0.0 OK)"
        )

    return {
        (38, "sshd", "-", login("Accepted publickey")): 14,
        (36, "sshd", "-", login("Failed password")): 10,
        (30, "systemd", "-", lambda: f"{rng.choice(['Started', 'Stopped'])} {unit()}."): 18,
        (78, "CRON", "-", lambda: f"({user()}) CMD (/usr/local/bin/{user()} --quiet >/dev/null 2>&1)"): 8,
        (22, "postfix/smtp", "-", mail): 14,
        (4, "kernel", "-", lambda: f"[{rng.random() * 1e6:.6f}] {remark()}"): 6,
        (134, "orders", "REQ", lambda: f"request {values.guid(rng)} of {user()}: {remark()}"): 27,
        (131, "orders", "ERR", lambda: f'no reply from "{address()}" in {rng.getrandbits(12)} ms'): 3,
    }
