"""python -m tests.bench [provision | verify | planning | judging | logs | page]... measures what the docs state."""

import sys

from . import lab_runs, log_reading, simulated

BENCHMARKS = {
    "provision": lab_runs.provision,
    "verify": lab_runs.verify,
    "planning": simulated.planning,
    "judging": simulated.judging,
    "logs": log_reading.main,
    # Last, because it grows this process, whose size would count in a child's peak.
    "page": simulated.page,
}

for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
