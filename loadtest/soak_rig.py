"""The soak's collector: a source of each kind with its sender, and a config that keeps changing."""

import json
from collections import Counter
from contextlib import ExitStack
from random import Random
from socket import SOCK_DGRAM, SOCK_STREAM

from loadtest import feeds
from loadtest.collector import Collector
from loadtest.deployment import fresh_deployment
from loadtest.feeds import Feed, over_http, over_socket
from loadtest.flaky import Fault, FlakyProxy
from loadtest.numbered import NUMBER, TABLES
from loadtest.schema import Schema, schema_text
from loadtest.scrape import scrape, try_scrape
from loadtest.sender import HOST, reserved_port

_TOKEN = "soak"
# Far above the flaky proxy's longest delay: a post that arrives later than this may repeat.
_RESEND_AFTER = "5s"
_KINDS = {
    "http": "http",
    "restarted": "http",
    "hec": "splunk_hec",
    "bulk": "elasticsearch",
    "otlp": "otlp",
    "lines": "tcp",
    "syslog-tcp": "syslog",
    "syslog-udp": "syslog",
    "edges": "proxy",
}


class Rig:
    """Everything that it starts ends with `stack`."""

    def __init__(self, stack: ExitStack, collector: Collector, schema: Schema, rng: Random) -> None:
        enter = stack.enter_context
        self._stack = stack
        self.deployment, self._edge = enter(fresh_deployment(collector)), enter(fresh_deployment(collector))
        self._ports = {name: enter(reserved_port()) for name in (*_KINDS, "flaky")}
        self.admin_port = enter(reserved_port())
        self._followed = self.deployment.folder / "followed.log"
        self.faults = Counter[Fault]()
        self.reloads = Counter[str]()
        self._tables = [{"table": table, "schema": schema_text((NUMBER, *schema))} for table in TABLES]

        cluster = self.deployment.cluster
        for table in TABLES:
            cluster.create_table(table, (NUMBER, *schema))
        enter(cluster.serving())
        self.proxy = enter(FlakyProxy(self._ports["flaky"], cluster.port, rng, self.faults))
        self._configure(0)
        self.service = enter(self.deployment.start(["--admin", f"{HOST}:{self.admin_port}"]))
        self.service.wait_until("it is ready", lambda: try_scrape(self.admin_port) is not None)
        forwarding = {"function_app": f"http://{HOST}:{self._ports['edges']}", "function_token": _TOKEN}
        self._edge.configure(
            {"tables": self._tables, "max_open_time": 10, **forwarding}, self._ports["flaky"]
        )
        self._edge_service = enter(self._edge.listening(["--grace-period", "60"]))

    def feeds(self) -> list[Feed]:
        stack, ports, as_json = self._stack, self._ports, {"Content-Type": "application/json"}
        return [
            Feed("http", over_http(stack, ports["http"])),
            Feed("restarted", over_http(stack, ports["restarted"], may_restart=True)),
            Feed("hec", over_http(stack, ports["hec"], "/services/collector", feeds.as_hec), False),
            Feed("bulk", over_http(stack, ports["bulk"], "/_bulk", feeds.as_bulk)),
            Feed("otlp", over_http(stack, ports["otlp"], "/v1/logs", feeds.as_otlp, as_json), False),
            Feed("lines", over_socket(stack, ports["lines"], SOCK_STREAM, is_syslog=False)),
            Feed("syslog-tcp", over_socket(stack, ports["syslog-tcp"], SOCK_STREAM, is_syslog=True), False),
            Feed("syslog-udp", over_socket(stack, ports["syslog-udp"], SOCK_DGRAM, is_syslog=True), False),
            Feed("followed", feeds.to_file(self._followed)),
            Feed("(proxy)", over_http(stack, self._edge.port), False),
        ]

    def reload(self) -> None:
        """Every third config gives two sources one port. Returns once the collector has dealt with it."""
        version = self.reloads.total() + 1
        is_bad = version % 3 == 0
        self._configure(version, self._ports["http"] if is_bad else None)
        self.reloads["refused" if is_bad else "done"] += 1
        self.service.hang_up()
        self.service.wait_until(
            "the reload is over", lambda: scrape(self.admin_port).sum("reloads_total") == version
        )

    def drain(self) -> None:
        self.proxy.calm()
        self._edge_service.stop()
        self.service.wait_until("all is delivered", lambda: scrape(self.admin_port).sum("queue_rows") == 0)

    def _configure(self, version: int, taken_port: int | None = None) -> None:
        """Each version has other pipelines and target settings, and changes one source."""
        ports = self._ports | ({"restarted": taken_port} if taken_port else {})
        own: dict[str, dict[str, object]] = {
            "restarted": {"max_connections": 100 + version},
            "syslog-tcp": {"protocol": "tcp"},
            "syslog-udp": {"protocol": "udp"},
            "edges": {"token": _TOKEN},
        }
        pipelines = {"http": ["mark"], "lines": ["mark"], "otlp": ["body"]}
        sources = [
            {"name": name, "type": kind, "properties": {"listen": ports[name], **own.get(name, {})}}
            | {"pipelines": pipelines.get(name, [])}
            for name, kind in _KINDS.items()
        ]
        followed = {"paths": [str(self._followed)], "follow": True}
        sources.append({"name": "followed", "type": "file", "properties": followed})
        functions = {
            "mark": {"eval": {"add": {"__version": json.dumps(version)}}},
            "body": {"parser": {"type": "json", "source_field": "Body"}},
        }
        target = {
            "tables": self._tables,
            "resend_after": _RESEND_AFTER,
            "max_open_time": 4 + version % 3,
            "uploads": 2 + version % 2,
        }
        blocks = {
            "sources": sources,
            "pipelines": [{"name": name, "functions": [function]} for name, function in functions.items()],
        }
        self.deployment.configure(target, self._ports["flaky"], blocks)
