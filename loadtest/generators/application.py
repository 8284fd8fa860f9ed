"""Nested records like a web service's structured log: objects in objects, and some stack traces."""

from collections.abc import Iterator
from random import Random

from loadtest.generators import values, web

_CITIES = ("London", "São Paulo", "Zürich", "東京", "Chicago", "Kraków", "Sydney", "Montréal", "Mumbai")


def lines(rng: Random) -> Iterator[str]:
    instance = values.zipf(rng, (fields for _ in range(15) for fields in _service_instances(rng)))
    route = values.zipf(rng, (f"/api/v2/{values.word(rng)}/{values.word(rng)}" for _ in range(120)))
    user = values.zipf(rng, (_user(rng) for _ in range(5000)))
    client = values.zipf(rng, (_client(rng) for _ in range(8000)))
    error = values.zipf(rng, (_error(rng) for _ in range(60)))
    tags = values.zipf(rng, (f'["{values.word(rng)}","{values.word(rng)}"]' for _ in range(40)))
    method = values.weighted(rng, web.METHODS)
    status = values.weighted(rng, web.STATUSES)
    cache = values.weighted(rng, {"true": 7, "false": 3})

    for now in values.clock(rng, events_per_second=1500):
        code, verb, path = status(), method(), f"{route()}/{rng.getrandbits(20)}"
        level = "error" if code >= 500 else "warn" if code >= 400 else "info"
        milliseconds = rng.lognormvariate(3, 1)
        user_field = f'"user":{user()},' if rng.random() < 0.8 else ""
        error_field = f'"error":{error()},' if code >= 500 else ""
        yield (
            f'{{"@timestamp":"{values.iso_time(now)}","level":"{level}",'
            f'"message":"{verb} {path} answered {code} in {milliseconds:.0f} ms",{instance()},'
            f'"trace":{{"id":"{values.hex_digits(rng, 32)}","span":"{values.hex_digits(rng, 16)}"}},'
            f'"http":{{"request":{{"id":"{values.guid(rng)}","method":"{verb}","path":"{path}"}},'
            f'"response":{{"status":{code},"bytes":{int(rng.expovariate(1 / 9000))}}}}},'
            f'"duration_ms":{milliseconds:.3f},"client":{client()},{user_field}{error_field}"tags":{tags()},'
            f'"context":{{"cache":{{"hit":{cache()}}},"queries":{rng.getrandbits(3)},"tenant":{rng.getrandbits(7)}}}}}\n'
        )


def _service_instances(rng: Random) -> Iterator[str]:
    name = values.word(rng)
    service = f'{{"name":"{name}","version":"{rng.randrange(1, 5)}.{rng.randrange(30)}.{rng.randrange(9)}"}}'
    for _ in range(rng.randint(2, 12)):
        pod = f'{{"name":"{name}-{values.hex_digits(rng, 10)}","ip":"{values.private_address(rng)}"}}'
        yield f'"service":{service},"kubernetes":{{"node":"node-{rng.randrange(24)}","pod":{pod}}}'


def _user(rng: Random) -> str:
    roles = rng.choice(['"reader"', '"reader"', '"reader","writer"', '"admin"'])
    return f'{{"id":{rng.getrandbits(30)},"name":"{values.word(rng)}","roles":[{roles}]}}'


def _client(rng: Random) -> str:
    agent = web.user_agent(rng)
    return f'{{"ip":"{values.public_address(rng)}","city":"{rng.choice(_CITIES)}","agent":"{agent}"}}'


def _error(rng: Random) -> str:
    kind = f"{values.word(rng).title()}Exception"
    frames = (
        f"\tat com.example.{values.word(rng)}.{values.word(rng)}(Handler.java:{rng.randrange(900)})"
        for _ in range(rng.randint(5, 30))
    )
    stack = "\n".join([f'{kind}: no reply from "{values.word(rng)}"', *frames])
    return f'{{"type":"{kind}","stack":"{values.escaped(stack)}"}}'
