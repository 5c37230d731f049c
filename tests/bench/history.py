"""A year of nightly runs of 512 hosts: what the history costs, what it finds, and how often it is wrong."""

import json
import statistics
import tempfile
import time
from pathlib import Path

from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.records import collect_garbage_rarely
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.files import write_reports
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.history_files import history_files
from tests import report_examples
from tests.fleet_simulation import World
from tests.history_simulation import PORT, Nights, fading, give_driver

from .judging import judging_cost

HOSTS, NIGHTS = 512, 365
UPGRADE_NIGHT, UPGRADE_SHARE = 250, 0.97
# Ten ports begin to lose 0.3 % a day, and are mended on the night before they would fail.
FADING_NIGHT, FADING_PORTS = 100, {(f"gpu{number}", PORT) for number in range(100, 500, 40)}
FAILING_AFTER = 27
# An alarm lasts for as long as it is in the last five runs, so few can pass unseen between two looks.
NIGHTS_BETWEEN_LOOKS = 3


def main():
    collect_garbage_rarely()
    template = World().verify(report_examples.give_identities(report_examples.cabled_fleet(HOSTS))).report
    with tempfile.TemporaryDirectory() as folder:
        nights = Nights(Path(folder), json.loads(json.dumps(template)), share=_share, edit=_upgrade)
        adding, named_after, false_alarms = _year(nights)
        start = time.process_time()
        reviewed = nights.review()
        write_reports(Path(folder), history_files(reviewed))
        query = time.process_time() - start
        sizes = {path.name: path.stat().st_size / 1e6 for path in Path(folder).iterdir()}

    judging = judging_cost(HOSTS).cpu_seconds
    print(f"history, {HOSTS} hosts, {NIGHTS} nights of {len(template['results'])} figures:")
    print(f"  adding a run: {adding:.2f} s of CPU, {adding / judging:.2f} of the {judging:.1f} s of judging it")
    print(f"  gpu-history: {query:.1f} s of CPU")
    print(f"  file: {sizes['history.sqlite']:.0f} MB; page: {sizes['history.html']:.1f} MB")
    print(f"  fading ports named: {len(named_after)} of {len(FADING_PORTS)}, after {sorted(named_after.values())} days")
    print(f"  false alarms: {len(false_alarms)} {sorted(false_alarms, key=str)}")
    for step in reviewed.report["steps"]:
        changes = [(each["what"], each["after"], len(each["hosts"])) for each in step["changes"]]
        print(
            f"  step at run {step['runs'][1]}: {[each['percent'] for each in step['figures']]} %, {changes}", flush=True
        )


def _year(nights):
    seconds, named_after, false_alarms = [], {}, set()
    for night in range(NIGHTS):
        report, start = nights.report(), time.process_time()
        assert nights.remember(report).trouble is None
        seconds.append(time.process_time() - start)
        if night % NIGHTS_BETWEEN_LOOKS:
            continue
        for check, host, device in nights.named():
            if (host, device) in FADING_PORTS and 0 < night - FADING_NIGHT < FAILING_AFTER + 5:
                named_after.setdefault(host, night - FADING_NIGHT)
            elif check != "fleet_step" or night < UPGRADE_NIGHT:
                false_alarms.add((check, host, device))
    return statistics.median(seconds), named_after, false_alarms


_fade = fading(FADING_PORTS, start=FADING_NIGHT)


def _share(night, result):
    if night >= UPGRADE_NIGHT and result["higher_is_better"]:
        return UPGRADE_SHARE
    return _fade(night, result) if 0 < night - FADING_NIGHT < FAILING_AFTER else 1


def _upgrade(night, report):
    if night >= UPGRADE_NIGHT:
        give_driver(report, "580.65.06")
