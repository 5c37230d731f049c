"""The hosts under test: what the plan and the inspection say about each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...module_utils._model.command_lines import NODE_COMMANDS, CommandLines
from ...module_utils._model.gpu import Gpu, GpuFacts, GpuStatus
from ...module_utils._model.inspection import Inspection
from ...module_utils._model.job_setup import HIDDEN
from ...module_utils._model.jobs import Endpoint
from ...module_utils._model.launchers import Launchers
from ...module_utils._model.pci import DISTANCES, PciDevice, distance
from ...module_utils._model.probe import ProbeFacts
from ...module_utils._model.rdma import RdmaFacts, RdmaPort
from ...module_utils._model.tenancy import Tenancy
from ...module_utils._model.tools import Tool, Toolbox
from .._core import transports
from .._core.findings import Finding
from .._core.gate.cluster import KnownHost
from .._core.nccl_conf import parse_conf
from .._core.transports.traits import Traits
from .._plan.plan import HostPlan
from .._plan.wiring import Rail, Socket
from .clearing.fault import Fault
from .job_setup import setup_of
from .options import TORCH_EXAMPLE, Options
from .secrets import shown_options, without_secrets
from .tenant.settings import JobSettings

# The command may hold a secret, and reports are passed around.
WORKLOAD_IN_REPORTS = "YOUR_WORKLOAD_COMMAND"


@dataclass(eq=False)
class Host:
    name: str
    options: Options
    plan: HostPlan
    rdma: RdmaFacts
    gpu: GpuFacts
    seen: Inspection
    toolbox: Toolbox = field(default_factory=Toolbox)
    # The TCP port on which the host's agent listens.
    port: int | None = None
    provisioned: bool = False
    nic_model: str | None = None
    key: str = field(default="", repr=False)
    launchers: Launchers = field(default_factory=Launchers)
    addressed_interfaces: list[str] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    probe: ProbeFacts = field(default_factory=ProbeFacts)
    # Whether we are root on the node itself.
    is_operators: bool = True
    # Whether the host has RDMA ports that we may not open, so that the plan may lack some of its rails.
    has_withheld_ports: bool = False
    # This is set in a Slurm job or a pod. `gpu` then has only the job's GPUs.
    tenancy: Tenancy | None = None
    job_settings: JobSettings | None = None
    granted_gpu_count: int | None = None
    # The node's GPUs that are not the job's.
    others_gpus: Sequence[PciDevice] = ()
    # The lanes that, on every host, are only next to other tenants' GPUs. No load is put on them.
    others_lanes: frozenset[int] = frozenset()

    @property
    def is_partial(self) -> bool:
        return bool(self.others_gpus)

    @property
    def way_in(self) -> list[str]:
        """Return the command prefix with which the user runs a shell command on the host, such as `ssh gpu01`."""
        if self.tenancy is None:
            return ["ssh", self.name]
        if self.tenancy.kind == "slurm":
            return ["srun", "--overlap", "--nodes=1", "--ntasks=1", f"--nodelist={self.name}", "sh", "-c"]
        return ["kubectl", "exec", f"POD_ON_{self.name}", "--", "sh", "-c"]

    @property
    def agent(self) -> Endpoint | None:
        if self.port is None:
            return None
        return Endpoint(self.socket.address, self.port, self.key)

    @property
    def socket(self) -> Socket:
        if self.plan.wiring.socket is None:
            raise LookupError(f"{self.name} has no proven socket interface.")
        return self.plan.wiring.socket

    @property
    def rails(self) -> list[Rail]:
        return self.plan.wiring.rails

    @cached_property
    def working_rails(self) -> list[Rail]:
        return [rail for rail in self.rails if not rail.trouble and rail.lane not in self.others_lanes]

    @cached_property
    def transport(self) -> str:
        return self.plan.wiring.transport if self.rails else "tcp"

    @cached_property
    def traits(self) -> Traits:
        return transports.named(self.transport)

    @property
    def tools(self) -> dict[str, Tool]:
        return self.toolbox.tools

    @cached_property
    def short_name(self) -> str:
        """Return the host name without its domain, as NCCL and Slurm print it."""
        return self.seen.hostname.partition(".")[0]

    @property
    def is_arm(self) -> bool:
        return self.seen.pcie.pcie.machine.cpu_maker == "arm"

    @property
    def has_mig(self) -> bool:
        return any(gpu.mig for gpu in self.seen.driver.gpus)

    @cached_property
    def gpu_model(self) -> str | None:
        return self.gpu.gpus[0].pci.device_id if self.gpu.gpus else None

    @cached_property
    def rails_by_name(self) -> dict[str, Rail]:
        return {rail.name: rail for rail in self.rails}

    @cached_property
    def ports(self) -> dict[str, RdmaPort]:
        return {port.name: port for port in self.rdma.ports}

    @cached_property
    def gpu_status(self) -> dict[str, GpuStatus]:
        return {gpu.address: gpu for gpu in self.seen.driver.gpus}

    @cached_property
    def settings(self) -> dict[str, str]:
        return self.job_settings.as_measured if self.job_settings else parse_conf(self.seen.nccl_conf).settings

    @cached_property
    def command_lines(self) -> CommandLines:
        """Return the agent's command lines, with the user's workload, variable values and secrets hidden."""
        options, tools = shown_options(self.options), dict(self.tools)
        for name, tool in self.tools.items():
            if tool.prefix:
                tools[name] = replace(tool, prefix=without_secrets(tool.prefix))
        if options.workload_command not in (None, TORCH_EXAMPLE):
            options = replace(options, workload_command=WORKLOAD_IN_REPORTS)
        hidden = dict.fromkeys(options.job_environment, HIDDEN)
        setup = replace(setup_of(options, {}, self.job_settings), user=self.seen.job.user, environment=hidden)
        return CommandLines(tools | NODE_COMMANDS, setup, self.gpu.vendor, self.launchers.mpi)

    @cached_property
    def distances(self) -> dict[str, list[str]]:
        """Return each PCIe rail's distance to every GPU, in nvidia-smi's terms, such as "PIX"."""
        distances = {}
        measure = self._declared_distance if self.seen.declared_switches else distance
        for rail in self.rails:
            if port := self.ports[rail.name].pci:
                distances[rail.name] = [measure(gpu.pci, port) for gpu in self.gpu.gpus]
        return distances

    @cached_property
    def nearest_gpus(self) -> dict[str, int]:
        """Return the index of each rail's nearest GPU. Rails that are equally near to several are spread over them."""
        chosen: dict[str, int] = {}
        for rail, distances in self.distances.items():
            if distances:
                least = min(distances, key=DISTANCES.index)
                nearest = [index for index, word in enumerate(distances) if word == least]
                chosen[rail] = min(nearest, key=list(chosen.values()).count)
        return chosen

    def gpu_near(self, rail: str) -> Gpu:
        return self.gpu.gpus[self.nearest_gpus[rail]]

    def unless_users(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return those of `variables` that the user's job environment does not set."""
        return {name: value for name, value in variables.items() if name not in self.options.job_environment}

    def _declared_distance(self, gpu: PciDevice, port: PciDevice) -> str:
        # A guest may see no PCIe switches, and be told of them by NCCL's topology file.
        declared = self.seen.declared_switches
        if gpu.address in declared and declared[gpu.address] == declared.get(port.address):
            return min("PXB", distance(gpu, port), key=DISTANCES.index)
        return distance(gpu, port)


@dataclass
class Fleet:
    # The names of all the play's hosts. `hosts` lacks those that could not be read.
    names: list[str]
    hosts: dict[str, Host]
    # The options that hold for the whole run are taken from the first host.
    options: Options
    # The findings from planning, and from the tasks that failed.
    findings: list[Finding] = field(default_factory=list)
    coverage: dict[str, Any] = field(default_factory=dict)
    # The cluster's name, which is empty where the hosts name none.
    cluster: str = ""
    # The hosts that are borrowed from outside the play.
    partners: list[str] = field(default_factory=list)
    # The cluster's hosts as earlier runs knew them, also those outside the play.
    known: Mapping[str, KnownHost] = field(default_factory=dict)
    # For each host, the faults that earlier runs found and no run has cleared.
    faults: Mapping[str, Sequence[Fault]] = field(default_factory=dict)

    @property
    def shares_its_fabric(self) -> bool:
        """Return whether others use the links between the switches too, so that we must not saturate them."""
        by_default = bool(self.partners) or self.is_tenants
        return by_default if self.options.shared_fabric is None else self.options.shared_fabric

    @cached_property
    def is_tenants(self) -> bool:
        """Return whether the hosts are reached inside a Slurm job or in pods."""
        return any(host.tenancy for host in self.hosts.values())

    @cached_property
    def uses_rdma(self) -> bool:
        return any(host.rails for host in self.hosts.values())

    @cached_property
    def dead_fabric(self) -> bool:
        """Return whether at least half of the hosts have only dead RDMA ports. Such a cluster was not built for TCP."""
        return 0 < len(self.hosts) <= 2 * sum(bool(host.plan.wiring.dead_ports) for host in self.hosts.values())

    @property
    def is_one_host(self) -> bool:
        """Return whether the cluster has only one host. One host that --limit has picked does not count."""
        return len(self.names) == 1 and not self.coverage.get("left_out")
