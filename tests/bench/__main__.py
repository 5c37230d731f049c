"""python -m tests.bench [provision | verify | planning | judging | page | logs]... measures what the docs state."""

import sys

from . import lab_runs, log_reading, simulated

BENCHMARKS = {
    "provision": lab_runs.provision,
    "verify": lab_runs.verify,
    "planning": simulated.planning,
    "judging": simulated.judging,
    "page": simulated.page,
    "logs": log_reading.main,
}

for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
