"""Simulated clusters of thousands of hosts, with every layer but `workload`.

On a real cluster each node parses its own tools' output, and one process cannot do that for all of them in good time.
So the real parser reads the first answer of each kind, and the others are copies with their own names and figures.
"""

import gc
import itertools
import marshal
import random
import time
from dataclasses import dataclass

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import JobResult, Output
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.probe import PROBE
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.files import write_reports
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.verify_files import verification_output
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.command import Inventory
from tests.compute_simulation import MEMORY_GBYTE_S, TFLOP_S, ComputeWorld, give_blas
from tests.probe_simulation import option
from tests.report_examples import cabled_fleet, give_identities

LAYERS = "platform,gpu_compute,gpu_peer,fabric,gpudirect,nccl"
NOISE = 0.02
SWITCH_QUESTIONS = ("port_lid", "switch_route", "switch_port")


def large_fleet(size, **variables):
    return give_identities(give_blas(cabled_fleet(size, layers=LAYERS, **variables)))


def some_ports(fleet, share):
    """This share of all ports, drawn at random."""
    ports = list(itertools.product(fleet.hosts, fleet.hosts["gpu01"].rails_by_name))
    return random.Random(1).sample(ports, int(share * len(ports)))


@dataclass
class LargeWorld(ComputeWorld):
    """It answers as a ComputeWorld does, for hosts that are built alike and are not soaked."""

    noise: float = NOISE

    def verify(self, fleet, baseline=None):
        self._first_answers = {}
        self._odd_hosts = {host for host, _ in self.odd_gpus}
        return super().verify(fleet, baseline)

    def _conduct(self, agents, jobs):
        start, earlier_seconds = time.process_time(), self.simulating_seconds
        # A collection walks the controller's records too, so it must not hide in the simulation's time.
        gc.disable()
        try:
            turn = super()._conduct(agents, jobs)
        finally:
            gc.enable()
        self.simulating_seconds = earlier_seconds + time.process_time() - start
        return turn

    def _answer(self, job, jobs):
        command = job.client
        if command.tool in SWITCH_QUESTIONS:
            return JobResult(Output(1, message="the switches do not answer"))
        if command.parser == "nccl_job":
            kind = len(self.group_of(command)), option(command, "-b"), option(command, "-e")
            fill_in = self._fill_in_collective
        elif command.tool == PROBE and command.host not in self._odd_hosts:
            kind, fill_in = tuple(command.arguments), self._fill_in_rates
        else:
            return super()._answer(job, jobs)

        if kind not in self._first_answers:
            result = super()._answer(job, jobs)
            self._first_answers[kind] = marshal.dumps(result.client.parsed)
            return result
        parsed = marshal.loads(self._first_answers[kind])
        fill_in(parsed, command)
        return JobResult(Output(0, parsed))

    def _fill_in_collective(self, parsed, command):
        group, log, (run,) = self.group_of(command), parsed["log"], parsed["runs"]
        names = dict(zip(run["hosts"], (host.name for host in group)))
        run["hosts"] = list(names.values())
        for device in run["devices"]:
            device["host"] = names[device["host"]]
        log["hosts"] = _renamed(log["hosts"], names)
        log["ranks"]["by_host"] = _renamed(log["ranks"]["by_host"], names)
        peak = self.busbw(group)
        for row in run["rows"]:
            row["busbw_gbyte_s"] = row["in_place_busbw_gbyte_s"] = self._busbw_at(row["size_bytes"], peak)

    def _fill_in_rates(self, parsed, _command):
        for worker in parsed["report"]["workers"]:
            computed = worker["computed"]
            for sample in computed["samples"]:
                sample["tflop_s"] = self._noisy(TFLOP_S)
            if computed["memory"]:
                computed["memory_gbyte_s"] = self._noisy(MEMORY_GBYTE_S)


def write_all_reports(world, folder):
    """Writes what a verification leaves, with fleet.json and the history."""
    output = verification_output(world.record, folder, inventory=Inventory(hosts=set(world.record.hosts)))
    write_reports(folder, output.files)


def _renamed(by_host, names):
    return {names[host]: value for host, value in by_host.items()}
