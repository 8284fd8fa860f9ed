import unittest
from pathlib import Path

import duckdb

from loadtest import LoadTestError
from loadtest.generators import GENERATORS
from loadtest.layouts import LAYOUTS
from loadtest.matching import bind_columns
from loadtest.output import Output, output_folder, read_output
from loadtest.peers import PEERS
from loadtest.peers.peer import Setup
from loadtest.process import scratch_folder
from loadtest.reference import reference_output
from loadtest.schema import parse_schema
from loadtest.sql import literal
from loadtest.trial import run_trial
from loadtest.workload import Workload, generated

_LINES = r"""{"n":"1","user":{"name":"\u00e9"},"d":[1.50, 2],"@t":"2026-01-01T02:00:00.000001+02:00"}
{"n":2,"other":true}
"""
_BINDINGS = bind_columns(
    parse_schema("n:long,UserName:string,d:dynamic,t:datetime"), [{"n": "1", "user": {"name": ""}, "@t": ""}]
)
_FIRST = "(1::BIGINT, 'é', '[1.5,2]', TIMESTAMP '2026-01-01 00:00:00.000001')"
_SECOND = "(2, NULL, NULL, NULL)"


def _output_of(*rows: str) -> Output:
    with scratch_folder() as folder:
        output_folder(folder).mkdir()
        destination = literal(output_folder(folder) / "rows.parquet")
        duckdb.execute(f"COPY (FROM (VALUES {', '.join(rows)}) AS v(n, UserName, d, t)) TO {destination}")
        return read_output("tool", Workload("two rows", Path(), 2, _BINDINGS), folder)


class OutputTest(unittest.TestCase):
    def setUp(self) -> None:
        self.expected = _output_of(_FIRST, _SECOND)

    def test_every_peer_writes_the_expected_cells(self) -> None:
        with scratch_folder() as inputs:
            workload = Workload("two rows", inputs / "input.ndjson", 2, _BINDINGS)
            workload.path.write_text(_LINES)
            for peer in PEERS:
                for writer in peer.writers:
                    setup = Setup(peer, next(iter(peer.readers(workload))), writer)
                    with self.subTest(setup.label):
                        run_trial(workload, setup.label, setup.convert, self.expected)

    def test_every_reader_of_text_agrees_with_the_reference(self) -> None:
        for name in GENERATORS.keys() & LAYOUTS.keys():
            workload = generated(name, 50_000, seed=1)
            for peer in PEERS:
                for reader in peer.readers(workload):
                    setup = Setup(peer, reader, next(iter(peer.writers)))
                    with self.subTest(f"{name}: {setup.label}"):
                        run_trial(workload, setup.label, setup.convert, reference_output(workload))

    def test_row_order_does_not_count(self) -> None:
        _output_of(_SECOND, _FIRST).require_same_cells(self.expected)

    def test_a_lost_row_fails(self) -> None:
        with self.assertRaisesRegex(LoadTestError, "1 rows for the 2 lines"):
            _output_of(_FIRST)

    def test_a_wrong_cell_names_its_column(self) -> None:
        faults = [("n", "1::", "3::"), ("UserName", "é", "e"), ("d", "1.5", "1.6"), ("t", "000001", "000002")]
        for column, right, wrong in faults:
            with self.subTest(column), self.assertRaisesRegex(LoadTestError, f"on `{column}`, whole rows"):
                _output_of(_FIRST.replace(right, wrong), _SECOND).require_same_cells(self.expected)

    def test_cells_in_the_wrong_rows_fail(self) -> None:
        swapped = _output_of(_FIRST.replace("1::", "2::"), _SECOND.replace("2", "1"))
        with self.assertRaisesRegex(LoadTestError, "disagree on whole rows"):
            swapped.require_same_cells(self.expected)
