"""Flat records of about 250 bytes, like a service's line for each request."""

from collections.abc import Iterator
from random import Random

from loadtest.generators import values


def lines(rng: Random) -> Iterator[str]:
    service = values.zipf(rng, (values.word(rng) for _ in range(20)))
    route = values.zipf(rng, (f"/api/{values.word(rng)}/{values.word(rng)}" for _ in range(120)))
    user = values.zipf(rng, (values.word(rng) for _ in range(5000)))
    client = values.zipf(rng, (values.public_address(rng) for _ in range(8000)))
    method = values.weighted(rng, {"GET": 75, "POST": 18, "PUT": 5, "DELETE": 2})
    status = values.weighted(rng, {200: 88, 304: 6, 404: 4, 500: 2})

    for now in values.clock(rng, events_per_second=5000):
        code = status()
        yield (
            f'{{"timestamp":"{values.iso_time(now)}","level":"{"error" if code >= 500 else "info"}",'
            f'"service":"{service()}","client":"{client()}","user":"{user()}","status":{code},'
            f'"duration_ms":{rng.lognormvariate(3, 1):.2f},"span":"{values.hex_digits(rng, 16)}",'
            f'"message":"{method()} {route()}/{rng.getrandbits(20)} '
            f'sent {rng.getrandbits(14)} bytes to the user"}}\n'
        )
