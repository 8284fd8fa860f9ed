"""logrotate rotates a file that is being written and followed."""

import shutil
import subprocess

import pytest
from program import Adxflow, rows, wait_until

ROUNDS, LINES = 5, 300


@pytest.mark.parametrize("pattern", ["logs/*.log", "logs/*"])
@pytest.mark.parametrize(
    "directives",
    [
        "create",
        "copytruncate",
        "create\ncompress",
        "create\ncompress\ndelaycompress",
        "copytruncate\ncompress",
    ],
)
def test_each_line_arrives_once(adxflow: Adxflow, pattern: str, directives: str) -> None:
    log, config = adxflow.folder / "logs" / "app.log", adxflow.folder / "logrotate.conf"
    log.parent.mkdir(mode=0o755)
    log.touch()
    config.write_text(f"{log} {{\nrotate {ROUNDS}\n{directives}\n}}\n")
    config.chmod(0o644)
    logrotate = shutil.which("logrotate") or "/usr/sbin/logrotate"

    def write(half: int) -> None:
        with log.open("a") as file:
            file.writelines(f'{{"n":{n}}}\n' for n in range(half * LINES, (half + 1) * LINES))

    def wait_for(halves: int) -> None:
        wait_until(lambda: len(rows(adxflow)) >= halves * LINES)

    flags = ["--out", "out", "--schema", "n:long", "--max-open-time", "50ms"]
    with adxflow.start("run", "--follow", pattern, *flags) as running:
        for turn in range(ROUNDS):
            write(2 * turn)
            wait_for(2 * turn + 1)
            # These are rotated away before they have been read.
            write(2 * turn + 1)
            subprocess.run([logrotate, "--force", "--state", adxflow.folder / "state", config], check=True)
        wait_for(2 * ROUNDS)
        running.process.terminate()
        running.finish()
    # A start looks at every rotation afresh.
    with adxflow.start("run", "--follow", pattern, *flags) as running:
        write(2 * ROUNDS)
        wait_for(2 * ROUNDS + 1)
        running.process.terminate()
        running.finish()
    assert sorted(row["n"] for row in rows(adxflow)) == list(range((2 * ROUNDS + 1) * LINES))
