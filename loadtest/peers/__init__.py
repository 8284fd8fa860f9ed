"""The converters that adxflow is measured against. Which setup is fastest depends on the input."""

from loadtest.peers.clickhouse import ClickHouse
from loadtest.peers.duck import DuckDB
from loadtest.peers.peer import Peer
from loadtest.peers.polar import Polars

PEERS: tuple[Peer, ...] = (ClickHouse(), DuckDB(), Polars())
