"""Verification of a cluster that exists only as data. The scheduler, the judge and the reports are the real ones."""

from __future__ import annotations

import functools
import json
import random
import time
from dataclasses import dataclass, field, replace

from ansible_collections.gpufabric.nccl.plugins.module_utils._agent.answers import PARSERS, plain
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.gpu.questions import GPU_QUESTIONS
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu import GpuFacts
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.inspection import Inspection, JobLimits
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import (
    PORT,
    UNIQUE_ID,
    JobResult,
    Output,
    Turn,
    filled_in,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.known_jobs import check_order
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.pcie import PcieFacts, PcieSurvey
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.peermem import PeermemFacts
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.rdma import RdmaFacts
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.tools import Tool, Toolbox
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._provision.nccl_content import planned_settings
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.fleet import Fleet, Host
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.options import verify_options
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.report import verify_report
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.run.session import Session
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.schedule import run_layers
from tests import simulation
from tests.gpu_simulation import gpu_answer
from tests.lab.gpu_output import DRIVER, gpu_output

HEALTHY_GBIT_S = 392.0
# A larger cluster's turns are neither kept nor checked, which would take much of its time.
MOST_HOSTS_WATCHED = 100
LINK = {"link_speed_gt_s": 32.0, "max_link_speed_gt_s": 32.0, "link_width": 16, "max_link_width": 16}
TOOLS = {
    name: Tool(f"/usr/bin/{name}", options=["--use_cuda", "--use_cuda_bus_id"])
    for name in ("ib_write_bw", "ib_write_lat", "iperf3", "nvbandwidth", "mpirun", "all_reduce_perf", "alltoall_perf")
}


def ib_host(rails, gpus=8):
    def build(number):
        hcas = {f"mlx5_{place}": simulation.Hca(place) for place in range(rails)}
        return replace(simulation.two_networks(number), hcas=hcas, gpus=gpus)

    return build


@functools.cache
def planned(size, rails, gpus):
    return simulation.Simulation(simulation.hosts_of(size, ib_host(rails, gpus)))


def make_fleet(size=4, rails=2, gpus=2, plan=None, **variables):
    plan = plan or planned(size, rails, gpus)
    options = verify_options(
        {f"fabric_verify_{name}": value for name, value in {"layers": "fabric", **variables}.items()}
    )
    hosts = {}
    for name, own in plan.plan.hosts.items():
        survey = plan.surveys[name]
        ports = [replace(port, pci=replace(port.pci, **LINK), firmware="28.39.1002") for port in survey.rdma.ports]
        cards = [replace(gpu, pci=replace(gpu.pci, **LINK), driver_version=DRIVER) for gpu in survey.gpu.gpus]
        pcie = PcieSurvey([gpu.pci for gpu in cards], {port.name: port.pci for port in ports}, PcieFacts())
        conf = "".join(f"{key}={value}\n" for key, value in planned_settings(own).items()) if own.ready else ""
        seen = Inspection(
            name,
            PeermemFacts("6.8.0", DRIVER, loaded=True),
            pcie,
            JobLimits("root", "unlimited", 2**36),
            nccl_conf=conf,
        )
        hosts[name] = Host(name, options, own, RdmaFacts(ports), GpuFacts(cards), seen, Toolbox(dict(TOOLS)), 1)
    return Fleet(list(hosts), hosts, options, list(plan.plan.findings))


@dataclass
class World:
    """What is true of the cluster. A port is a pair of its host and its name."""

    seed: int = 0
    noise: float = 0.0
    healthy: float = HEALTHY_GBIT_S
    # Shares of the healthy speed. None hangs.
    ports: dict = field(default_factory=dict)
    sending: dict = field(default_factory=dict)
    in_gpu_memory: dict = field(default_factory=dict)
    # Takes the two ports, the number of flows in the turn and the number of the round.
    path: object = lambda *_: 1.0
    latency: dict = field(default_factory=dict)
    # By host, the faults of tests/lab/gpu_output.py. `collective` takes a run's hosts and gives a share.
    gpus: dict = field(default_factory=dict)
    collective: object = lambda _: 1.0
    # How far a port's counters rise in each round.
    counters: dict = field(default_factory=dict)
    lost_in_round: dict = field(default_factory=dict)
    # Takes a command, and gives the output of one that goes wrong.
    mishap: object = lambda _: None

    def verify(self, fleet, baseline=None):
        self._random, self._fleet, self.turns, self.said = random.Random(self.seed), fleet, [], []
        self.simulating_seconds = 0
        self.session = Session(fleet, self._conduct, self.said.append, clock=self._clock)
        run_layers(self.session, fleet.options.layers, baseline)
        self.record = verify_report(self.session, baseline)
        vars(self).pop("report", None)
        return self

    @functools.cached_property
    def report(self):
        """As verify.json has it."""
        return self.record.as_json()

    def _clock(self):
        return time.monotonic()

    def findings(self, status, check=None):
        return [each for each in self.report["findings"] if each["status"] == status and check in (None, each["check"])]

    def blamed(self, status="fail"):
        return {(each["host"], each["device"]) for each in self.findings(status)}

    def _conduct(self, agents, jobs):
        start, rounds = time.process_time(), self.session.rounds
        lost = {host: "gone" for host, number in self.lost_in_round.items() if rounds >= number and host in agents}
        if len(agents) < MOST_HOSTS_WATCHED:
            self._watch(jobs)
        results = [JobResult() if job.client.host in lost else self._answer(job, jobs) for job in jobs]
        self.simulating_seconds += time.process_time() - start
        return Turn(results, lost)

    def _watch(self, jobs):
        if jobs and jobs[0].server:
            self.turns.append((self.session.rounds, jobs))
        for job in jobs:
            for command in job.commands:
                order = filled_in(filled_in(command, PORT, "18515"), UNIQUE_ID, "00")
                check_order(order, self._fleet.hosts[command.host].command_lines.setup)

    def _answer(self, job, jobs):
        command = job.client
        if job.server:
            return JobResult(self.flow(job, jobs), Output(0), 1)
        if output := self.mishap(command):
            return JobResult(output)
        if command.tool == "counters":
            rising = self.counters.get((command.host, command.arguments[0]), {"symbol_error": 0})
            values = {name: rise * self.session.rounds for name, rise in rising.items()}
            return JobResult(Output(0, {"values": values, "unreadable": []}))
        if command.tool in ("busy", "ssh"):
            return JobResult(Output(0))
        if command.parser == "nccl_job":
            return JobResult(Output(0, plain(PARSERS["nccl_job"](self._nccl_tests(command)))))
        if command.tool in GPU_QUESTIONS:
            gpus, faults = self._fleet.hosts[command.host].gpu, self.gpus.get(command.host, {})
            return JobResult(Output(0, gpu_answer(command.tool, gpus, faults, self.session.rounds)))
        addresses = tuple(gpu.pci.address for gpu in self._fleet.hosts[command.host].gpu.gpus)
        return JobResult(Output(0, _copies(addresses, json.dumps(self.gpus.get(command.host, {})))))

    def flow(self, job, jobs):
        """The output of a client of perftest, in a turn of these jobs."""
        ends = [(command.host, f"{command.arguments[1]}:1") for command in (job.client, job.server)]
        shares = [
            *(self.ports.get(end, 1) for end in ends),
            self.sending.get(ends[0], 1),
            self.path(*ends, len(jobs), self.session.rounds),
        ]
        shares += [self.in_gpu_memory.get(end, 1) for end in ends if job.client.environment]
        if None in shares:
            return Output(timed_out=True)
        us = self._noisy(max(self.latency.get(end, 2.0) for end in ends))
        row = {"average_gbit_s": self._noisy(self.healthy * min(shares)), "average_us": us, "p99_us": 1.3 * us}
        return Output(0, {"rows": [row]})

    def _noisy(self, value):
        return round(value * self._random.gauss(1, self.noise), 2)

    def busbw(self, group):
        """What a collective on these hosts reaches with the largest messages, in GB/s."""
        healthy = 470 if len(group) == 1 else 47 * len(group[0].rails)
        return healthy * self.collective([host.name for host in group])

    def nccl_log(self, host):
        return ["Using network IB"]

    def group_of(self, command):
        words, hosts = command.arguments, self._fleet.hosts
        if command.tool == "mpirun":
            slots = words[words.index("-H") + 1].split(",")
            return [self._by_address[each.partition(":")[0]] for each in slots]
        if command.tool == "srun":
            (nodes,) = [word.removeprefix("--nodelist=") for word in words if word.startswith("--nodelist=")]
            return [hosts[name] for name in nodes.split(",")]
        return [hosts[command.host]]

    @functools.cached_property
    def _by_address(self):
        return {host.socket.address: host for host in self._fleet.hosts.values() if host.agent}

    def _busbw_at(self, size, peak):
        return self._noisy(peak * size / (size + 2**25))

    def _nccl_tests(self, command):
        words, group = command.arguments, self.group_of(command)
        lines = [f"{host.name}:1:1 [0] NCCL INFO {message}" for host in group for message in self.nccl_log(host)]
        ranks = [(host, gpu) for host in group for gpu in host.gpu.gpus]
        for rank, (host, gpu) in enumerate(ranks):
            device = f"device {host.gpu.index_of(gpu)} [{gpu.pci.address[:-2]}]"
            lines.append(f"# Rank {rank} Pid 1 on {host.name} {device} H100")
        lines.append("# size count type redop root time algbw busbw #wrong time algbw busbw #wrong")
        peak = self.busbw(group)
        size, last = (int(words[words.index(flag) + 1]) for flag in ("-b", "-e"))
        while size <= last:
            half = f"1.0 1.0 {self._busbw_at(size, peak)} 0"
            lines.append(f"{size} 1 float sum -1 {half} {half}")
            size *= 2
        return "\n".join([*lines, "# Out of bounds values : 0 OK", "# Avg bus bandwidth    : 1.5", ""])


@functools.cache
def _copies(addresses, faults):
    given = json.loads(faults)
    given["nvlinks"] = {int(index): count for index, count in given.get("nvlinks", {}).items()}
    return plain(PARSERS["nvbandwidth"](gpu_output(addresses, given)["nvbandwidth"] + "\n"))
