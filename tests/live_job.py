"""A made-up running job, which answers the engine's calls as its nodes would."""

from dataclasses import asdict, replace

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.cabling import Neighbour
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu import DriverStatus, GpuStatus
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu_activity import Activity, GpuActivity
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.live import (
    Look,
    PortLook,
    RankProcess,
    RasAnswer,
    Surroundings,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.ranks import Communicator, RasRank, RasReport
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.rdma import Counters, RdmaPort
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.findings import step_failure
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._engine.steps import Answer
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._engine.watching import start_watching

GPUS = 2
SECONDS = 20
PLAN = {"NCCL_SOCKET_IFNAME": "=eth0", "NCCL_IB_HCA": "=mlx5_0:1,mlx5_1:1"}
# An H100 in training, one that polls for a peer, and one with nothing to do.
WORKING = {"use_percent": 100, "clock_mhz": 1755, "power_w": 690}
POLLING = {"use_percent": 100, "clock_mhz": 1980, "power_w": 125}
IDLE = {"use_percent": 0, "clock_mhz": 1980, "power_w": 110}


class LiveJob:
    """A test changes its attributes. Those that are dictionaries go by rank, and a rank has a GPU and a port."""

    def __init__(self, hosts=4):
        self.hosts = [f"gpu{number}" for number in range(1, hosts + 1)]
        self.ranks = range(hosts * GPUS)
        # Each communicator's count of launches at the first report.
        self.communicators = [dict.fromkeys(self.ranks, 100)]
        self.launches, self.gbit_s, self.work = 50, 80, WORKING
        # These ranks launch and send nothing, whatever the others do.
        self.still = set()
        self.plan, self.has_ras, self.ras_in_text = PLAN, True, None
        self.states, self.settings, self.gpus, self.throttles, self.counters, self.port_states = {}, {}, {}, {}, {}, {}
        # Fields of a rank's process. Its counts are those of the second look, and start from 0.
        self.processes = {}
        self.kernel_lines, self.dumps, self.unreachable, self.asked = {}, [], set(), []

    def hang(self, work=POLLING):
        self.launches, self.gbit_s, self.work = 0, 0, work
        return self

    def inspect(self, known=None):
        step = start_watching({host: {} for host in self.hosts}, seconds=SECONDS, known=known or {})
        while not step.is_decided:
            is_later = step.stage in ("second_look", "later_ras")
            step = step.advance(
                {host: self._answer(host, request, is_later) for host, request in step.requests.items()}
            )
        return step.report()

    def _answer(self, host, request, is_later):
        if host in self.unreachable:
            return Answer(failure=step_failure(host, "look at it", "it is down"))
        take = getattr(request, "call", request).arguments["take"]
        return Answer({"seen": asdict(self._ras(host, is_later) if take == "ras" else self._look(host, is_later))})

    def _own(self, host):
        return self.ranks[self.hosts.index(host) * GPUS :][:GPUS]

    def _ras(self, host, is_later):
        self.asked.append(host)
        if self.ras_in_text:
            return RasAnswer([self.ras_in_text])
        own = set(self._own(host))
        if own <= self.states.keys():
            return RasAnswer(errors=["port 28028: no rank of this host answers"])
        for counts in self.communicators:
            own.update(counts if own & counts.keys() else ())
        listed = []
        for number, counts in enumerate(self.communicators):
            ranks = []
            for place, (rank, count) in enumerate(counts.items()):
                each = RasRank(_address(rank), 1 + rank % GPUS, "unresponsive", place, rank % GPUS)
                is_silent = rank in self.states or self.hosts[rank // GPUS] in self.unreachable
                launched = {"AllReduce": count + self.launches * is_later * (rank not in self.still)}
                ranks.append(each if is_silent else replace(each, state="running", launched=launched))
            furthest = {"AllReduce": max(each.launched.get("AllReduce", 0) for each in ranks)}
            listed += [Communicator(str(number), len(ranks), ranks, furthest)] * bool(own & counts.keys())
        return RasAnswer([RasReport(listed, lists_every_rank=True)])

    def _look(self, host, is_later):
        own = self._own(host)
        processes, activity, statuses, ports = [], [], [], []
        for index, rank in enumerate(own):
            state = self.states.get(rank, "running")
            if not (state == "ended" and is_later):
                settings = self.plan | self.settings.get(rank, {})
                state = "running" if state in ("ended", "silent") else state
                # Each runs in a container, where its ID is not the host's.
                process = RankProcess(5000 + rank, 1 + index, state, rank, settings, [_address(rank)])
                process = replace(process, **{"file_bytes": 40_000, "page_faults": 300} | self.processes.get(rank, {}))
                processes.append(process if is_later else replace(process, file_bytes=0, page_faults=0))
            figures = self.work | self.gpus.get(rank, {})
            figures["slowed_seconds"] = figures.get("slowed_seconds", 0) * is_later
            activity.append(GpuActivity(gpu_address(index), index, power_limit_w=700, pids=[5000 + rank], **figures))
            statuses.append(GpuStatus(gpu_address(index), "H100", throttles=self.throttles.get(rank, [])))
            ports.append(self._port(rank, index, is_later))
        return Look(
            ranks=processes,
            addresses=["127.0.0.1", "172.17.0.1"],
            has_ras=self.has_ras,
            ports=ports,
            driver=DriverStatus(gpus=statuses),
            activity=Activity(activity, [process.pid for process in processes]),
            read_at_seconds=SECONDS * is_later,
            kernel_mark="",
            surroundings=Surroundings(
                planned=self.plan,
                switches={port.name: Neighbour(port.name, f"leaf{at}", host[3:]) for at, port in enumerate(ports)},
                nearest_ports={gpu_address(at): [port.name] for at, port in enumerate(ports)},
            ),
            new_kernel_lines=self.kernel_lines.get(host, []),
            dumps=[dump for dump in self.dumps if dump.rank in own],
        )

    def _port(self, rank, index, is_later):
        usual = {"symbol_error": 0, "port_xmit_wait": 40_000 * bool(self.gbit_s)}
        values = {name: rise * is_later for name, rise in (usual | self.counters.get(rank, {})).items()}
        moved = int(self.gbit_s * 1e9 / 8 * SECONDS * is_later * (rank not in self.still))
        rdma = RdmaPort(f"mlx5_{index}:1", f"mlx5_{index}", 1, self.port_states.get(rank, "ACTIVE"), "InfiniBand")
        return PortLook(rdma.name, Counters(values), SECONDS * is_later, moved, moved, rdma)


def gpu_address(index):
    return f"0000:{0x18 + index:02x}:00.0"


def _address(rank):
    return f"10.244.{rank // GPUS}.5"
