"""The controller's work in a verification of simulated hosts with 8 GPUs and 8 rails, at two sizes.

A machine's speed drifts from minute to minute. So the two sizes take turns of about a second, each in a process of its
own while the other is stopped, and the smaller one starts again until the larger one has finished.
"""

import contextlib
import operator
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.records import collect_garbage_rarely
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._history.database import HISTORY_FILE
from tests.bench.simulated import peak_megabytes
from tests.large_simulation import LargeWorld, large_fleet, some_ports, write_all_reports

REPOSITORY = Path(__file__).parents[2]
USUAL_SIZE, LARGEST_SIZE = 2048, 10_000
# With turns of these lengths, the usual size runs about twice beside the largest.
USUAL_TURN_SECONDS, LARGEST_TURN_SECONDS = 0.5, 1.5
SLOW_PORTS_SHARE = 0.01


class Cost(NamedTuple):
    cpu_seconds: float
    # The whole process's peak, and how far that lies above its peak once the simulated cluster was built.
    peak_megabytes: float
    added_megabytes: float
    rounds: float

    def __str__(self):
        memory = f"{self.peak_megabytes:.0f} MB ({self.added_megabytes:.0f} MB added)"
        return f"{self.cpu_seconds:.1f} s of CPU, {memory}, {self.rounds:.0f} rounds"

    def over(self, other):
        seconds, peak, added, _ = map(operator.truediv, self, other)
        return f"{seconds:.2f} of the time, {peak:.2f} of the peak and {added:.2f} of the added memory"


def main(usual_size=USUAL_SIZE, largest_size=LARGEST_SIZE):
    with contextlib.ExitStack() as runs:
        largest_run = runs.enter_context(started(largest_size))
        usual_runs = [runs.enter_context(started(usual_size))]
        while not take_turn(largest_run, LARGEST_TURN_SECONDS):
            if usual_runs[-1].returncode is not None:
                usual_runs.append(runs.enter_context(started(usual_size)))
            take_turn(usual_runs[-1], USUAL_TURN_SECONDS)
        take_turn(usual_runs[-1], seconds=None)
        largest, costs = cost_of(largest_run), list(map(cost_of, usual_runs))

    # The larger run is a mean over the machine's moods as well.
    usual = Cost(*map(statistics.fmean, zip(*costs)))
    each = ", ".join(f"{cost.cpu_seconds:.1f} s" for cost in costs)
    print(f"judging and reports, {usual_size} hosts: {usual}; the mean of {each}", flush=True)
    print(f"judging and reports, {largest_size} hosts: {largest}; {largest.over(usual)} of {usual_size}", flush=True)


@contextlib.contextmanager
def started(size):
    """Yields a stopped process that will judge so many hosts."""
    environment = os.environ | {"PYTHONPATH": f"{REPOSITORY}/collections:{REPOSITORY}"}
    command = [sys.executable, "-m", __name__, str(size)]
    with subprocess.Popen(command, cwd=REPOSITORY, env=environment, stdout=subprocess.PIPE) as process:
        process.send_signal(signal.SIGSTOP)
        try:
            yield process
        finally:
            process.kill()


def take_turn(process, seconds):
    """Lets the process run, and says whether it has finished."""
    process.send_signal(signal.SIGCONT)
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGSTOP)
        return False
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return True


def judging_cost(size):
    with started(size) as process:
        take_turn(process, seconds=None)
        return cost_of(process)


def cost_of(process):
    return Cost(*map(float, process.stdout.read().split()))


def judge(size):
    """Prints the cost of judging and of all reports, without the simulation's own share of the time."""
    collect_garbage_rarely(hosts=size)
    fleet = large_fleet(size)
    world = LargeWorld(ports=dict.fromkeys(some_ports(fleet, SLOW_PORTS_SHARE), 0.5))
    with tempfile.TemporaryDirectory() as folder:
        start, before = time.process_time(), peak_megabytes()
        write_all_reports(world.verify(fleet), Path(folder))
        seconds = time.process_time() - start - world.simulating_seconds
        if not Path(folder, HISTORY_FILE).exists():
            sys.exit(f"The history was not written. Is the disk of {folder} nearly full?")
    print(seconds, peak_megabytes(), peak_megabytes() - before, world.session.rounds, flush=True)


if __name__ == "__main__":
    judge(int(sys.argv[1]))
