"""What a collector uses while nothing arrives."""

import time
from collections.abc import Sequence

from loadtest import sender
from loadtest.collector import Collector
from loadtest.deployment import fresh_deployment
from loadtest.report import Report, Score, markdown
from loadtest.service import Service
from loadtest.units import MB, megabytes
from loadtest.workload import Workload

_MOST_RSS = 30 * MB
_MOST_CORE_SHARE = 0.005
_SETTLING_SECONDS = 1
_TABLE = "events"


def run(collector: Collector, workloads: Sequence[Workload], seconds: int) -> Report:
    rows, scores = [], []
    for workload in workloads:
        for state, (rss, core_share) in _measure(collector, workload, seconds).items():
            rows.append({"Idle": state, "RSS": megabytes(rss), "Share of a core": f"{core_share:.1%}"})
            scores += [
                Score.under(f"idle {state}, RSS", rss / MB, _MOST_RSS / MB, "{:.0f} MB"),
                Score.under(f"idle {state}, share of a core", core_share, _MOST_CORE_SHARE, "{:.1%}"),
            ]
    method = (
        f"An HTTP source and one table on a separate `adxflow local`. CPU time is counted over {seconds} s, "
        "and RSS, which includes the program's own pages, is read at their end."
    )
    return Report(markdown(rows, method, [collector.version()]), scores)


def _measure(collector: Collector, workload: Workload, seconds: int) -> dict[str, tuple[int, float]]:
    with fresh_deployment(collector) as deployment:
        deployment.cluster.create_table(_TABLE, workload.schema)
        deployment.configure({"table": _TABLE, "max_idle_time": "1s"})
        with deployment.cluster.serving(), deployment.listening() as service:
            fresh = _watch(service, seconds)
            sender.post_file(workload.path, deployment.port)
            service.wait_until("all is delivered", deployment.has_delivered_all)
            used = _watch(service, seconds)
            service.stop()
        deployment.cluster.require_rows(_TABLE, workload.rows)
    return {"from the start": fresh, f"after {megabytes(workload.size)} of {workload.name}": used}


def _watch(service: Service, seconds: int) -> tuple[int, float]:
    time.sleep(_SETTLING_SECONDS)
    before = service.cpu_seconds()
    time.sleep(seconds)
    return service.rss(), (service.cpu_seconds() - before) / seconds
