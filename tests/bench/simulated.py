"""Planning and the report's page, on simulated hosts with 8 GPUs and 8 rails."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.records import collect_garbage_rarely
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.files import write_reports
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.verify_files import report_files
from tests import fleet_simulation, report_examples, simulation
from tests.report_records import as_record

RUNS = 3
SIZES = (512, 2048)
HOST_BUILDERS = {"InfiniBand": fleet_simulation.ib_host(8), "RoCE": lambda number: simulation.roce(number, 8)}


def planning():
    for size in SIZES:
        for fabric in HOST_BUILDERS:
            measured_apart(f"planning, {size} hosts, {fabric}", planning_seconds, size, fabric)


def planning_seconds(size, fabric):
    return simulation.Simulation(simulation.hosts_of(size, HOST_BUILDERS[fabric])).planning_seconds


def page():
    with tempfile.TemporaryDirectory() as folder, report_examples.browser() as chromium:
        write_reports(Path(folder), report_files(as_record(report_examples.large())))
        path = Path(folder, "verify.html")
        tab, start = chromium.new_page(), time.monotonic()
        tab.goto(path.as_uri())
        tab.screenshot()
        seconds, elements = time.monotonic() - start, tab.locator("*").count()
        size = f"{path.stat().st_size / 1e6:.1f} MB, {elements} elements"
        print(f"page, 512 hosts: {size}, drawn in {seconds:.1f} s", flush=True)


def measured_apart(title, work, *arguments):
    """Three times, each in a process of its own, so that the peak memory is this work's and its simulated cluster's."""
    runs = []
    for _ in range(RUNS):
        with ProcessPoolExecutor(1, initializer=collect_garbage_rarely) as process:
            runs.append((process.submit(work, *arguments).result(), process.submit(peak_megabytes).result()))
    (fastest, _), (median, peak), (slowest, _) = sorted(runs)
    print(f"{title}: {median:.1f} s ({fastest:.1f} to {slowest:.1f}), {peak:.0f} MB", flush=True)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
