"""One web service's requests, as an access log and as an application's own lines of text."""

from collections.abc import Callable, Iterator
from random import Random

from loadtest.generators import values

STATUSES = {200: 80, 201: 4, 204: 3, 304: 5, 400: 2, 401: 1.5, 404: 2.5, 500: 1.5, 503: 0.5}
METHODS = {"GET": 75, "POST": 18, "PUT": 5, "DELETE": 2}
_PLATFORMS = ("Windows NT 10.0; Win64; x64", "Macintosh; Intel Mac OS X 14_5", "Linux; Android 15")


def access_lines(rng: Random) -> Iterator[str]:
    """The Combined Log Format."""
    client = values.zipf(rng, (_client(rng) for _ in range(20_000)))
    page = values.zipf(rng, (f"https://www.{values.word(rng)}.com/{values.word(rng)}" for _ in range(3000)))
    version = values.weighted(rng, {"1.1": 70, "2.0": 28, "1.0": 2})
    target, method, status = _targets(rng), values.weighted(rng, METHODS), values.weighted(rng, STATUSES)
    for now in values.clock(rng, events_per_second=300):
        (address, user, browser), code = client(), status()
        size = "-" if code in (204, 304) else int(rng.lognormvariate(8, 1.5))
        yield (
            f"{address} - {user} [{values.formatted_time(now, '%d/%b/%Y:%H:%M:%S %z')}] "
            f'"{method()} {target()} HTTP/{version()}" {code} {size} '
            f'"{page() if rng.random() < 0.6 else "-"}" "{browser}"\n'
        )


def application_lines(rng: Random) -> Iterator[str]:
    """Free text with optional parts, which takes a pattern to read."""
    client = values.zipf(rng, (values.public_address(rng) for _ in range(8000)))
    user = values.zipf(rng, (values.word(rng) for _ in range(3000)))
    logger = values.zipf(rng, (f"com.example.{values.word(rng).title()}Handler" for _ in range(60)))
    remark = values.zipf(rng, (values.phrase(rng, 3, 9) for _ in range(400)))
    target, method, status = _targets(rng), values.weighted(rng, METHODS), values.weighted(rng, STATUSES)
    for now in values.clock(rng, events_per_second=800):
        code = status()
        level = "ERROR" if code >= 500 else "WARN" if code >= 400 else "INFO"
        signed_in = f" as {user()}" if rng.random() < 0.7 else ""
        yield (
            f"{values.iso_time(now, fraction_digits=3)} {level:5} [worker-{rng.getrandbits(5)}] {logger()} - "
            f"{client()}{signed_in} {method()} {target()} answered {code} in {rng.lognormvariate(3, 1):.1f} "
            f"ms: {remark()} ({values.hex_digits(rng, 8)})\n"
        )


def user_agent(rng: Random) -> str:
    return f"Mozilla/5.0 ({rng.choice(_PLATFORMS)}) AppleWebKit/537.36 Chrome/{rng.randrange(128, 142)}.0.0.0"


def _client(rng: Random) -> tuple[str, str, str]:
    user = values.word(rng) if rng.random() < 0.1 else "-"
    return values.public_address(rng), user, f"{user_agent(rng)} Safari/537.{rng.randrange(30, 37)}"


def _targets(rng: Random) -> Callable[[], str]:
    """Most are common paths. The rest have an id or a query that seldom comes again."""
    endings = ("", "", ".html", ".js", ".css", ".png")
    paths = (f"/{values.word(rng)}/{values.word(rng)}{rng.choice(endings)}" for _ in range(6000))
    path = values.zipf(rng, paths)

    def target() -> str:
        draw = rng.random()
        if draw < 0.7:
            return path()
        return f"{path()}/{rng.getrandbits(20)}" if draw < 0.9 else f"{path()}?s={values.hex_digits(rng, 16)}"

    return target
