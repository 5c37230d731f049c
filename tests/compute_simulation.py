"""Simulated GPUs under the probe's test. What the probe prints is made up, in the form that its own tests pin."""

import random
import zlib
from dataclasses import dataclass, field, replace

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.compute import BLAS
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import JobResult
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.probe import PROBE
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.tools import Tool
from tests.layer_helpers import driver, relink
from tests.link_simulation import LinkWorld, linked_fleet
from tests.probe_simulation import give_probe, option, printed

# An H100 SXM, from gpu-fryer's README and Azure/AI-benchmarking-guide.
H100, TFLOP_S, MEMORY_GBYTE_S = "0x2330", 730, 2900
CHAINS = {"bf16": 127, "fp16": 127, "tf32": 31, "fp32": 15, "fp64": 7, "int8": 63}
# In a burn, each calculation comes round this often.
ROTATION_SECONDS = 4
GIB = 2**30


@dataclass(frozen=True)
class Gpu:
    """What is true of one GPU. A share may be a function of the seconds since the soak began, which are -1 before."""

    speed: object = 1.0
    memory_speed: float = 1.0
    watts: int | None = 700
    # A reason, and the second of the soak from which it holds.
    throttles: tuple | None = None
    # By precision, what its every result is off by, "each time" for ever new errors, or "once".
    # With "random" after the precision, on such data only.
    wrong: dict = field(default_factory=dict)
    # By precision, the chance that a product has a flipped bit.
    flips: dict = field(default_factory=dict)
    # A word that is stuck this far into its memory.
    stuck_at_percent: float | None = None
    remaps: int = 0
    lacks: tuple = ()
    # The fields of its Worker, in so many of its runs.
    mishap: dict | None = None
    mishap_runs: int = 9999


def compute_fleet(size=4, layers="gpu_compute", device_id=H100, gpus=2, **variables):
    return give_blas(linked_fleet(size, gpus=gpus, layers=layers, **variables), device_id)


def give_blas(fleet, device_id=H100):
    """Gives every host what the layer gpu_compute needs, and GPUs of this model."""
    for host in give_probe(fleet).hosts.values():
        host.tools[BLAS] = Tool("/usr/lib/libcublas.so.12")
        for index in range(len(host.gpu.gpus)):
            relink(host.gpu.gpus, index, device_id=device_id)
        driver(host)
    return fleet


@dataclass
class ComputeWorld(LinkWorld):
    usual_gpu: Gpu = field(default_factory=Gpu)
    # By a host and an address, how a GPU differs from the usual one.
    odd_gpus: dict = field(default_factory=dict)
    # Takes a host's name and a random generator. By this share its GPUs slow down while a collective runs on them.
    under_collective: object = lambda _host, _chance: 1.0
    # And its collective, and each port, while its GPUs multiply.
    collective_under_compute: float = 1.0
    ports_under_compute: float = 1.0

    def verify(self, fleet, baseline=None):
        self.runs, self.mixes, self._mix, self._has_erred = {}, [], set(), False
        return super().verify(fleet, baseline)

    def dispositions(self):
        """Those that are not `ok`."""
        hosts = self.report["hosts"]
        return {name: host["disposition"] for name, host in hosts.items() if host["disposition"] != "ok"}

    def _conduct(self, agents, jobs):
        self._mix = {job.client.tool for job in jobs} & {PROBE, "all_reduce_perf", "ib_write_bw"}
        if self._mix and self.soaked >= 0:
            self.mixes.append(self._mix)
        return super()._conduct(agents, jobs)

    def busbw(self, group):
        return super().busbw(group) * (self.collective_under_compute if PROBE in self._mix else 1)

    def flow(self, job, jobs):
        output = super().flow(job, jobs)
        if PROBE in self._mix and output.parsed:
            output.parsed["rows"][0]["average_gbit_s"] *= self.ports_under_compute
        return output

    def _answer(self, job, jobs):
        command = job.client
        if command.tool != PROBE:
            return super()._answer(job, jobs)
        share = self.under_collective(command.host, self._random) if "all_reduce_perf" in self._mix else 1
        workers = []
        for rank, address in enumerate(option(command, "--gpus").split(",")):
            slot = command.host, address
            gpu = replace(self.usual_gpu, **self.odd_gpus.get(slot, {}))
            self.runs[slot] = self.runs.get(slot, 0) + 1
            worker = {"rank": rank, "pid": 1, "gpu": address}
            if gpu.mishap and self.runs[slot] <= gpu.mishap_runs:
                workers.append(worker | gpu.mishap)
            else:
                workers.append(worker | {"stage": "done", "computed": self._computed(gpu, command, share)})
        timed_out = any("silent_seconds" in worker for worker in workers)
        return JobResult(self.mishap(command) or printed(workers, timed_out=timed_out))

    def _computed(self, gpu, command, share):
        burn_seconds, percent = int(option(command, "--burn-seconds")), option(command, "--memory-percent")
        seconds = int(option(command, "--speed-seconds")) or burn_seconds
        repeats = int(option(command, "--repeats")) or -(-burn_seconds // ROTATION_SECONDS)
        calculations = [(name, data) for name in CHAINS if name not in gpu.lacks for data in ("known", "random")]
        computed = {
            "library_version": "12.9.1",
            "side": 8192,
            "power_limit_watts": gpu.watts,
            "speed_precision": "bf16",
            "samples": [self._sample(gpu, seconds * step / 3, share) for step in (1, 2, 3) if seconds],
            "digests": [self._digests(gpu, *each, repeats) for each in calculations if repeats],
            "lacking": dict.fromkeys(gpu.lacks, "cublasGemmEx gave CUBLAS_STATUS_NOT_SUPPORTED (15)"),
            "memory": None,
            "counters_before": {"remapped_rows": 0},
            "counters_after": {"remapped_rows": gpu.remaps},
        }
        if percent is not None:
            is_stuck = gpu.stuck_at_percent is not None and gpu.stuck_at_percent <= max(int(percent), 2)
            computed["memory_gbyte_s"] = self._noisy(MEMORY_GBYTE_S * gpu.memory_speed)
            computed["memory"] = {
                "size_bytes": (2 + 77 * int(percent) // 100) * GIB,
                "total_bytes": 80 * GIB,
                "wrong_words": 0,
            }
            if is_stuck:
                computed["memory"] |= {"wrong_words": 1, "example": "byte 4096 holds 0x00000001, not 0x00000000"}
        return computed

    def _sample(self, gpu, seconds, share):
        now = self.soaked + seconds if self.soaked >= 0 else -1
        speed = gpu.speed(now) if callable(gpu.speed) else gpu.speed
        reason, since = gpu.throttles or (None, float("inf"))
        sensors = {"celsius": 68, "watts": 698, "clock_mhz": 1650, "throttles": ["sw_power_cap"]}
        if now >= since:
            sensors = {"celsius": 91, "watts": 450, "clock_mhz": 825, "throttles": [reason]}
        return {"seconds": seconds, "tflop_s": self._noisy(TFLOP_S * speed * share), "sensors": sensors}

    def _digests(self, gpu, precision, data, repeats):
        right = zlib.crc32(f"{precision} {data}".encode())
        error = gpu.wrong.get(precision) or gpu.wrong.get(f"{precision} {data}", 0)
        if error == "once":
            error, self._has_erred, is_due = 0, True, not self._has_erred
        else:
            is_due = False
        counts, chain_is_right = {}, (1 - gpu.flips.get(precision, 0)) ** CHAINS[precision]
        for repeat in range(repeats):
            is_flipped = (is_due and not repeat) or (chain_is_right < 1 and self._random.random() > chain_is_right)
            digest = self._random.getrandbits(32) if is_flipped or error == "each time" else right + error
            counts[f"{digest:08x}"] = counts.get(f"{digest:08x}", 0) + 1
        return {
            "precision": precision,
            "data": data,
            "counts": counts,
            "products": repeats * CHAINS[precision],
            "expected": f"{right:08x}" if data == "known" else None,
        }


def spread_over(fleet, span, seed):
    """Healthy GPUs in a bell curve, from whose slowest to whose fastest is this share of the median."""
    chance = random.Random(seed)
    draws = {(name, gpu.pci.address): chance.gauss(0, 1) for name, host in fleet.hosts.items() for gpu in host.gpu.gpus}
    scale = span / (max(draws.values()) - min(draws.values()))
    return {slot: {"speed": 1 + scale * draw} for slot, draw in draws.items()}
