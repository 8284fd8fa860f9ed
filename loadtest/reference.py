"""The cells that every timed run must match, from an untimed reading by DuckDB."""

from loadtest.cache import fingerprint, remembered
from loadtest.layouts import Layout
from loadtest.output import Output, checked_output, connect
from loadtest.peers.duck import DuckDB
from loadtest.process import scratch_folder
from loadtest.sql import identifier
from loadtest.workload import Workload

_CODE = ("reference.py", "output.py", "layouts.py", "peers/duck.py", "peers/sql_peer.py")
_DUCKDB = DuckDB()


def reference_output(workload: Workload) -> Output:
    recipe = (workload.identity, _DUCKDB.version())
    return remembered(f"reference-{fingerprint(recipe, _CODE)}", lambda: _read(workload))


def _read(workload: Workload) -> Output:
    with scratch_folder() as folder, connect() as connection:
        parts = workload.split_by_format(folder) if workload.layout is Layout.MIXED else [workload]
        queries = (next(iter(_DUCKDB.readers(part).values())) for part in parts)
        names = ", ".join(identifier(column.name) for column in workload.schema)
        table = connection.sql(f"SELECT {names} FROM ({' UNION ALL BY NAME '.join(queries)})")
        return checked_output("the reference", workload, table, size=0)
