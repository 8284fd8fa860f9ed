import json
import unittest
from datetime import datetime
from itertools import islice, pairwise
from random import Random

from loadtest.generators import GENERATORS
from loadtest.growth import varied_copies, varied_text_copies
from loadtest.layouts import LAYOUTS
from loadtest.matching import KeyPath, Record, bind_columns, rival_keys, walk_fields
from loadtest.schema import parse_schema
from loadtest.workload import bundled_schema


def _generate(name: str, seed: int, count: int) -> list[str]:
    return list(islice(GENERATORS[name](Random(seed)), count))


def _path_of(column: str, record: Record) -> KeyPath:
    return bind_columns(parse_schema(f"{column}:string"), [record])[0].path


class MatchingTest(unittest.TestCase):
    def test_case_punctuation_and_nesting_are_ignored(self) -> None:
        self.assertEqual(_path_of("id_orig_h", {"id.orig_h": 1}), ("id.orig_h",))
        self.assertEqual(_path_of("UserName", {"user": {"name": 1}}), ("user", "name"))

    def test_the_exact_name_wins_and_the_other_is_a_rival(self) -> None:
        record = {"ProcessID": 1, "ProcessId": 2, "Other": 3}
        self.assertEqual(_path_of("ProcessId", record), ("ProcessId",))
        self.assertEqual(rival_keys(parse_schema("ProcessId:long"), [record]), {"ProcessID"})

    def test_a_tie_reads_neither_field(self) -> None:
        self.assertEqual(_path_of("UserName", {"user_name": 1, "user": {"name": 2}}), ("UserName",))


class GeneratorTest(unittest.TestCase):
    def test_the_seed_decides_the_lines(self) -> None:
        for name in GENERATORS:
            with self.subTest(name):
                self.assertEqual(_generate(name, 1, 50), _generate(name, 1, 50))
                self.assertNotEqual(_generate(name, 1, 50), _generate(name, 2, 50))

    def test_every_column_has_a_field(self) -> None:
        for name in GENERATORS.keys() - LAYOUTS.keys():
            records = [json.loads(line) for line in _generate(name, 1, 5000)]
            paths = {path for record in records for path, _ in walk_fields(record)}
            unfilled = [
                each for each in bind_columns(bundled_schema(name), records) if each.path not in paths
            ]
            self.assertEqual(unfilled, [], name)


class GrowthTest(unittest.TestCase):
    def test_copies_change_times_and_ids_and_keep_the_rest(self) -> None:
        lines = _generate("flat", 1, 500)
        original = [json.loads(line) for line in lines]
        copies = varied_copies("".join(lines).encode(), original, Random(1))
        logs = [original, *([json.loads(line) for line in copy.splitlines()] for copy in islice(copies, 2))]
        for earlier, later in pairwise(logs):
            pairs = list(zip(earlier, later, strict=True))
            changed = {key for old, new in pairs for key in old if old[key] != new[key]}
            self.assertEqual(changed, {"_write_ts", "ts", "uid", "id.orig_p", "trans_id", "rtt"})
            [shift] = {
                datetime.fromisoformat(new["ts"]) - datetime.fromisoformat(old["ts"]) for old, new in pairs
            }
            self.assertGreater(shift.total_seconds(), 0)

    def test_copies_of_text_change_times_addresses_and_long_numbers(self) -> None:
        log = b"10.0.0.7 [17/May/2015:10:05:03 +0000] date=2020-09-08 time=17:23:00 status=200 id=123456789\n"
        original, copy = log.split(), next(varied_text_copies(log, Random(1))).split()
        kept = [old for old, new in zip(original, copy, strict=True) if old == new]
        self.assertEqual(kept, [b"+0000]", b"date=2020-09-08", b"status=200"])
