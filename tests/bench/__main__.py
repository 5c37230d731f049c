"""python -m tests.bench [NAME]... measures what the docs state. The names are those of BENCHMARKS."""

import sys

from . import blame, history, judging, lab_runs, log_reading, quick_load, simulated, sweep

BENCHMARKS = {
    "provision": lab_runs.provision,
    "verify": lab_runs.verify,
    "quick": quick_load.main,
    "planning": simulated.planning,
    "judging": judging.main,
    "blame": blame.main,
    "sweep": sweep.main,
    "history": history.main,
    "logs": log_reading.main,
    # Last, because it grows this process, whose size would count in a child's peak.
    "page": simulated.page,
}

for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
