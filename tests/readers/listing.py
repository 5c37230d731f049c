"""Every reader of outside text, with output to damage and what its result means. A new parser is added here."""

import json
import re
import tempfile
import time
from pathlib import Path
from unittest import mock

from ansible.errors import AnsibleFilterError

from ansible_collections.gpufabric.nccl.plugins.filter import (
    parse_nccl_log,
    parse_nccl_tests,
    parse_nvbandwidth,
    parse_perftest,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._host import (
    chassis,
    counters,
    declared_topology,
    infiniband_queries,
    infiniband_routes,
    launchers,
    memlock,
    nccl_overrides,
    slurm,
    switches,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.gpu import amd, nvidia, nvlink
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.live import processes
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu import DriverStatus
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu_health import gpu_faults
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu_vendors import NVIDIA
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.tools import Tool
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers import (
    dcgm,
    flight_recorder,
    ibtracert,
    iperf3,
    lldp,
    mlxlink,
    nccl_job,
    nccl_log,
    nccl_tests,
    nvbandwidth,
    nvidia_smi_activity,
    nvidia_smi_health,
    nvidia_smi_links,
    nvidia_smi_status,
    perftest,
    probe,
    qos,
    xids,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._probe import builtin, libnccl
from ansible_collections.gpufabric.nccl.plugins.module_utils._setup import driver_packages
from ansible_collections.gpufabric.nccl.plugins.module_utils._setup.boot import grub, grubby, kernel_arguments
from ansible_collections.gpufabric.nccl.plugins.module_utils._system import sysfs
from ansible_collections.gpufabric.nccl.plugins.module_utils._system.process import Finished
from ansible_collections.gpufabric.nccl.plugins.module_utils._system.state import NodeError
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._allocation.pods import kubectl
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._allocation.slurm import job as slurm_job
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core import nccl_conf
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.inputs import InputError
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._drain import cluster, hold
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._drain.schedulers.kubernetes import Kubernetes
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._drain.schedulers.slurm import Slurm
from tests import dumps, link_output
from tests.dcgm_output import MISMATCH, TESTS, dcgm_output
from tests.log_lines import watchdog
from tests.readers import examples
from tests.readers.damage import cut, line_lost, torn
from tests.readers.properties import Reader
from tests.tool_output import NCCL_TESTS, NVBANDWIDTH, startup, warn

KERNEL_GIVES_IT_WHOLE = (cut, torn)
NO_FILES = Path("/nonexistent")
MEGABYTE = perftest.GBIT_PER_UNIT["MB/sec"]


def with_tool(module, call):
    """Make a reader of a function that runs its tool itself. Every command prints the text, and succeeds."""

    def read(text):
        with mock.patch.object(module, "run", lambda command, *_: Finished(command[0], 0, text)):
            return call()

    return read


def with_client(module, call):
    """Do the same for a function that asks a scheduler's client on the controller."""

    def read(text):
        with mock.patch.object(module, "ask", return_value=text):
            return call()

    return read


def with_file(name, call):
    """Make a reader of a function that opens a file under the folder that it is given."""

    def read(text):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(text.encode(errors="replace"))
            return call(Path(folder))

    return read


def runs_pass(runs):
    return all(run.complete and not run.failed and run.rows[-1].wrong == 0 for run in runs) and bool(runs)


def copies_pass(result):
    return not result.error and all(test.status == "Passed" for test in result.tests.values())


def gpus_are_well(status):
    is_read = status.gpus and not any(gpu.all_unread or gpu.throttles for gpu in status.gpus)
    return is_read and not status.error and not gpu_faults(status)


def read_health(text):
    fields = examples.GPUS["fields"].partition("\n")[0].split(", ")
    asked = [field for field in fields if field in nvidia_smi_health.HEALTH_FIELDS]
    gpus, strange_lines = nvidia_smi_health.parse_health_query(text, asked)
    return DriverStatus(gpus=gpus, error=" ".join(strange_lines) or None)


def health_query(output):
    names, *rows = (line.split(", ") for line in output["fields"].splitlines())
    wanted = [at for at, name in enumerate(names) if name in nvidia_smi_health.HEALTH_FIELDS]
    return "".join(", ".join(row[at] for at in wanted) + "\n" for row in rows)


def links_are_clean(by_gpu):
    critical = [nvlink.critical_counters(counts) for counts in by_gpu.values()]
    return all(len(counts) == 2 and not any(counts.values()) for counts in critical)


def signal_is_well(signal):
    return signal.ber is not None and signal.ber < 1e-12 and not signal.unread and not signal.verdict


def signal_is_bad(signal):
    return signal.ber or any(min(gauge.values) < gauge.low or max(gauge.values) > gauge.high for gauge in signal.gauges)


def dcgm_passes(report):
    return not report.runtime_error and [each.status for each in report.results] == ["pass"] * len(TESTS)


def probe_passes(output):
    worker = output.report.workers[0]
    memory = worker.computed and worker.computed.memory
    return worker.stage == "done" and memory and not memory.wrong_words


def read_iperf3(text):
    """Beside an error the figures are zero, and nobody reads them."""
    result = iperf3.parse_iperf3(text)
    return result.error or result


def read_dump(text):
    return flight_recorder.parse_dump("trace_3", text.encode("latin-1", errors="replace"))


def read_log(text):
    return nccl_log.read_nccl_log(text.split("\n"))


def read_uplinks():
    return infiniband_queries.ManagementPort("mlx5_0", 1, time.monotonic() + 1).uplinks([1])


def read_port_load():
    with mock.patch.object(infiniband_routes, "WATCH_SECONDS", 0):
        return infiniband_routes.read_port_load("mlx5_0", "1", "214", "17")


def read_grub_config(folder):
    with mock.patch.object(grub, "CONFIG", folder / "grub.cfg"):
        return [entry.options for entry in grub.Grub().entries()]


def read_probe_facts():
    with mock.patch.object(builtin, "probe_arguments", return_value=[]):
        return builtin.find_probe(NVIDIA, as_user=[], prefix=[], environment=None, named_library=None)


def read_slurm_topology(text):
    def scontrol(command, _seconds):
        return Finished("scontrol", 0, text if "topology" in command else "gpu01\ngpu02\n")

    with mock.patch.object(switches, "run", scontrol):
        return switches._slurm_switches()


def read_host_list(text):
    with mock.patch.object(slurm_job, "ask", side_effect=[examples.SLURM_JOB, text]):
        return list(slurm_job.job_shares("4711"))


def read_nodes(scheduler):
    return lambda text: cluster.read_nodes(scheduler, lambda _: text)


WRONG_VALUES = NCCL_TESTS.replace("2.50      0", "2.50     64").replace("0 OK", "64 FAILED").replace("N/A", "0")
CHECKED_TABLE = NCCL_TESTS.replace("N/A", "0")
UNCHECKED_TABLE = re.sub(r"(?<=\.\d0)      0", "    N/A", NCCL_TESTS)
FAILED_COPY = NVBANDWIDTH.partition(" 1    371")[0] + "ERROR: [CUDA_ERROR_ECC_UNCORRECTABLE] in the copy\n"
RANK_LINE = "gpufabric-rank 0 cpus=0-3 memlock=unlimited\n"
HEALTHY_LOG = startup(1) + startup(2)
FAILED_LOG = startup(1, complete=False) + warn("gpu1", "Cuda failure 'out of memory'") + watchdog(sequence=5381)
TRAINING_LOG = 'step 11: loss 0.25\nTraceback (most recent call last):\n  File "a.py", line 9\nValueError: bad\n'
TORCHRUN_LOG = "Root Cause (first observed failure):\n  host : gpu1\n  rank : 14 (local_rank: 6)\n  exitcode : 1\n"
SLURM_LOG = "srun: error: gpu2: tasks 8-15: Exited with exit code 1\n"
DUMP = dumps.dump([dumps.entry("0", 7)], groups={"0": [0, 1, 2, 3]})
JSON_DUMP = json.dumps(
    {
        "pg_config": {"0": {"desc": "default_pg", "ranks": "[0, 1, 2, 3]"}},
        "pg_status": {"0": {"last_completed_collective": 5380}},
        "entries": [dumps.entry("0", 5381)],
    }
)
SICK_GPUS = [
    examples.gpus_with(uncorrectable=38),
    examples.gpus_with(uncorrectable="N/A"),
    examples.gpus_with(remap_failure="Yes"),
    examples.gpus_with(recovery_action="Reboot"),
    examples.gpus_with(throttles=["hw_slowdown"]),
]
TABLE_COUNTS = ("ranks", "wrong")

BENCHMARKS = {
    "perftest": Reader(
        read=perftest.parse_perftest,
        texts=[examples.BANDWIDTH, examples.LATENCY],
        samples=["perftest/*.log"],
        scales=dict.fromkeys(("average_gbit_s", "peak_gbit_s"), (1, MEGABYTE)),
    ),
    "iperf3": Reader(
        read=read_iperf3,
        texts=[json.dumps(examples.IPERF3, indent=1)],
        scales={"gbit_s": (1e-9,)},
        failures=[json.dumps({"end": {}, "error": "unable to connect"}, indent=1)],
        is_healthy=lambda result: isinstance(result, iperf3.Iperf3),
        is_faulty=lambda result: isinstance(result, iperf3.Iperf3) and result.gbit_s < 9,
    ),
    "nccl-tests": Reader(
        read=nccl_tests.parse_nccl_tests,
        texts=[CHECKED_TABLE],
        samples=["nccl-tests/*"],
        derived=TABLE_COUNTS,
        failures=[WRONG_VALUES, CHECKED_TABLE.replace("0 OK", "64 FAILED"), UNCHECKED_TABLE],
        is_healthy=runs_pass,
        is_faulty=lambda runs: any(row.wrong for run in runs for row in run.rows),
    ),
    "nccl-tests with NCCL's log": Reader(
        read=nccl_job.parse_nccl_job,
        texts=[RANK_LINE + startup(1) + CHECKED_TABLE],
        derived=[*TABLE_COUNTS, "by_host", "unseen"],
        failures=[RANK_LINE + WRONG_VALUES],
        is_healthy=lambda job: runs_pass(job.runs),
    ),
    "nvbandwidth": Reader(
        read=nvbandwidth.parse_nvbandwidth,
        texts=[NVBANDWIDTH, examples.nvbandwidth_json()],
        samples=["nvbandwidth/*"],
        failures=[FAILED_COPY, examples.nvbandwidth_json(status="Error", error="CUDA_ERROR_UNKNOWN")],
        is_healthy=copies_pass,
    ),
    "dcgmi": Reader(
        read=dcgm.parse_dcgm,
        texts=[dcgm_output(["S1"], version=version) for version in (3, 4)],
        samples=["dcgm/dcgm*level*.json"],
        failures=[dcgm_output(["S1"], {("memory", 0): ["Fail", MISMATCH]}, version=4)],
        is_healthy=dcgm_passes,
    ),
    "the probe's report": Reader(
        read=probe.parse_probe,
        texts=[examples.probe_report()],
        failures=[examples.probe_report(stage="wait"), examples.probe_report(wrong_words=93)],
        is_healthy=probe_passes,
    ),
    "the probe's facts": Reader(read=with_tool(builtin, read_probe_facts), texts=[examples.PROBE_FACTS], errors=()),
}

GPUS = {
    "nvidia-smi -q -x": Reader(
        read=nvidia_smi_status.parse_gpu_status,
        texts=[examples.gpus_with()["status"]],
        samples=["nvidia-smi-xml/a10*"],
        failures=[output["status"] for output in SICK_GPUS],
        is_healthy=gpus_are_well,
        is_faulty=gpu_faults,
        # Older drivers lack these fields, and each stands on a line of its own.
        blind_to=[line_lost],
    ),
    "nvidia-smi's activity": Reader(
        read=nvidia_smi_activity.parse_activity,
        texts=[examples.gpus_with(use_percent=97, power_w=612.25)["status"]],
        errors=(),
        derived=["index"],
    ),
    "nvidia-smi's health query": Reader(
        read=read_health,
        texts=[health_query(examples.GPUS)],
        errors=(),
        failures=[health_query(output) for output in SICK_GPUS],
        is_healthy=gpus_are_well,
        is_faulty=gpu_faults,
    ),
    "nvidia-smi's list": Reader(read=nvidia.parse_gpu_query, texts=[examples.GPUS["query"]], errors=()),
    "nvidia-smi topo -m": Reader(
        read=nvidia_smi_links.parse_topology, texts=[examples.TOPOLOGY], samples=["nvidia-smi-topo/*"]
    ),
    "nvidia-smi topo -p2p": Reader(
        read=nvidia_smi_links.parse_p2p,
        texts=[examples.GPUS["p2p"]],
        samples=["nvidia-smi-p2p/*"],
        failures=[examples.GPUS["p2p"].replace("OK", "CNS", 1)],
        is_healthy=lambda rows: len(rows) == 2 and rows["GPU0"]["GPU1"] == "OK",
    ),
    "nvidia-smi nvlink -s": Reader(
        read=nvidia_smi_links.parse_nvlink_status,
        texts=[examples.GPUS["nvlinks"]],
        samples=["nvidia-smi-nvlink/*"],
        failures=["GPU 0: H100 (UUID: GPU-a)\n\t Link 0: <inactive>\n\t Link 1: 26.562 GB/s\n"],
        is_healthy=lambda statuses: all(len(each.links) >= 2 and all(each.links) for each in statuses),
    ),
    "nvidia-smi nvlink -e": Reader(
        read=nvidia_smi_links.parse_nvlink_errors,
        texts=[examples.NVLINK_ERRORS(0, 4127, 0, 5381)],
        failures=[examples.NVLINK_ERRORS(0, 0, 386, 0)],
        is_healthy=links_are_clean,
    ),
    "Xids": Reader(
        read=xids.parse_xids,
        texts=[examples.XID("13, pid=1, name=python") + examples.XID("149, NETIR_BER_EVENT Nonfatal XC0 i0 Link 01")],
        errors=(),
        is_faulty=lambda errors: any(error.urgency != "watch" for error in errors),
    ),
    "amdgpu's error counts": Reader(
        read=with_file("ras/umc_err_count", amd._error_counts),
        texts=["ue: 0\nce: 4127\n"],
        errors=(),
        blind_to=KERNEL_GIVES_IT_WHOLE,
        failures=["ue: 38\nce: 0\n"],
        is_healthy=lambda blocks: blocks.get("umc", {}).get("ue") == 0,
    ),
    "KFD's properties": Reader(
        read=with_file("properties", amd._properties),
        texts=["simd_count 1216\nlocation_id 6912\n"],
        errors=(),
        blind_to=KERNEL_GIVES_IT_WHOLE,
    ),
}

NETWORK = {
    "mlxlink": Reader(
        read=mlxlink.parse_mlxlink,
        texts=[link_output.mlxlink()],
        samples=["mlxlink/*.json"],
        # The adapter's 15E-255 stands for no error.
        scales={"ber": (1, 0)},
        failures=[link_output.mlxlink({link_output.EFFECTIVE_BER: "3E-7"})],
        is_healthy=signal_is_well,
        is_faulty=signal_is_bad,
    ),
    "mlnx_qos": Reader(
        read=qos.parse_mlnx_qos,
        texts=[link_output.mlnx_qos()],
        failures=[link_output.mlnx_qos(pfc=()), link_output.mlnx_qos(trust="pcp")],
        is_healthy=lambda found: found.trust == "dscp" and 3 in found.pfc,
        is_faulty=lambda found: found.trust == "dscp" and found.priorities[26] != 3,
        derived=["pfc"],
        # It lists only the values that have an entry.
        blind_to=[line_lost],
    ),
    "dcb pfc": Reader(
        read=lambda text: qos.parse_dcb(pfc_text=text, app_text="{}"), texts=[link_output.dcb_pfc()], derived=["pfc"]
    ),
    "dcb app": Reader(
        read=lambda text: qos.parse_dcb(pfc_text=link_output.dcb_pfc(), app_text=text),
        texts=[link_output.dcb_app({26: 3, 48: 6})],
        # A value without an entry has priority 0.
        scales={"priorities": (1, 0)},
        derived=["pfc"],
    ),
    "ethtool -S": Reader(
        read=with_tool(counters, lambda: counters.read_counters("", "eth0", NO_FILES)),
        texts=[examples.ETHTOOL(0, 5381)],
        samples=["ethtool-stats/*"],
        errors=(),
        failures=[examples.ETHTOOL(4127, 0)],
        is_healthy=lambda found: found.values.get("rx_crc_errors_phy") == 0,
    ),
    "lldpctl": Reader(read=lldp.parse_lldp, texts=[json.dumps(examples.LLDP, indent=1)]),
    "ibtracert": Reader(read=ibtracert.parse_route, texts=[examples.ROUTE], errors=()),
    "smpquery": Reader(
        read=with_tool(infiniband_queries, read_uplinks),
        texts=[examples.SMPQUERY],
        errors=(infiniband_queries.NoAnswerError,),
        derived=["rate_gbit_s"],
        is_faulty=lambda uplinks: any(uplink.rate_gbit_s not in (None, 400) for uplink in uplinks),
    ),
    "perfquery": Reader(
        read=with_tool(infiniband_routes, read_port_load), texts=[examples.PERFQUERY], errors=(), derived=["gbit_s"]
    ),
}

LOGS = {
    "NCCL's log": Reader(
        read=read_log,
        texts=[HEALTHY_LOG, FAILED_LOG, TRAINING_LOG + TORCHRUN_LOG + SLURM_LOG],
        samples=["nccl-debug/error-*", "nccl-debug/h100-socket.log"],
        derived=["unseen"],
    ),
    "NCCL's choice of interface": Reader(read=libnccl.parse_bootstrap, texts=[startup(1)], errors=()),
    "RAS in text": Reader(
        read=read_log,
        texts=[examples.RAS_TEXT],
        derived=["size", "unseen"],
        # A log comes line by line. A count that is cut short is the last thing in it, and no rank is listed under it.
        blind_to=[cut],
    ),
    "RAS in JSON": Reader(
        read=read_log,
        texts=[dumps.ras_json({0: 6650, 1: 6649, 2: "dead"})],
        samples=["ras/*"],
        derived=["unseen"],
    ),
    "the flight recorder": Reader(read=read_dump, texts=[JSON_DUMP], derived=["rank", "job_size"]),
    "the flight recorder's pickle": Reader(
        read=read_dump,
        texts=[DUMP.decode("latin-1")],
        # Its numbers are not text.
        derived=["rank", "job_size", "finished", "members", "sequence", "first_collective", "last_collective"],
    ),
}

SETTINGS = {
    "nccl.conf": Reader(read=nccl_conf.parse_conf, texts=[examples.CONF], samples=["nccl-conf/*"], errors=()),
    "a running job's nccl.conf": Reader(
        read=with_file("nccl.conf", lambda folder: processes.read_settings(folder / "nccl.conf")),
        texts=[examples.CONF],
        errors=(),
    ),
    "a shell's profile": Reader(
        read=lambda text: nccl_overrides.parse_overrides("file", text), texts=[examples.PROFILE], errors=()
    ),
    "NCCL's topology file": Reader(
        read=with_file("t.xml", lambda root: declared_topology.read_declared_switches("NCCL_TOPO_FILE=/t.xml", root)),
        texts=[examples.DECLARED_TOPOLOGY],
        samples=["nccl-topo-xml/azure-*"],
        errors=(),
    ),
    "kernel arguments": Reader(
        read=lambda text: kernel_arguments.options_of(kernel_arguments.grub_words(text)),
        texts=[examples.KERNEL_ARGUMENTS],
        errors=(NodeError,),
    ),
    "grub.cfg": Reader(read=with_file("grub.cfg", read_grub_config), texts=[examples.GRUB_CONFIG], errors=(NodeError,)),
    "grubby": Reader(read=with_tool(grubby, grubby.Grubby().entries), texts=[examples.GRUBBY], errors=(NodeError,)),
    "apt": Reader(read=driver_packages.parse_apt, texts=[examples.APT], errors=()),
    "dnf": Reader(read=driver_packages.parse_dnf, texts=[examples.DNF], errors=()),
    "systemctl show": Reader(
        read=with_tool(memlock, lambda: memlock.read_services(["slurmd"])), texts=[examples.SYSTEMCTL], errors=()
    ),
    "ompi_info": Reader(
        read=with_tool(launchers, lambda: launchers.read_launchers({"mpirun": Tool("/usr/bin/mpirun")}, [])),
        texts=[examples.OMPI_INFO],
        errors=(),
        derived=["major_version"],
    ),
    "a number in sysfs": Reader(
        read=with_file("count", lambda folder: sysfs.read_integer(folder / "count")),
        texts=["4127\n"],
        errors=(),
        blind_to=KERNEL_GIVES_IT_WHOLE,
    ),
    "PCIe's error counts": Reader(
        read=chassis._counts, texts=[examples.AER], errors=(), blind_to=KERNEL_GIVES_IT_WHOLE
    ),
}

DRAINED_NODE = examples.SLURM_NODE(state="IDLE+DRAIN", reason=examples.HOLD)
SCHEDULERS = {
    "scontrol show node": Reader(
        read=lambda text: slurm.parse_slurm_node(text, examples.PARTITIONS),
        texts=[examples.SLURM_NODE(state="IDLE", reason="none")],
        errors=(),
    ),
    "scontrol show partition": Reader(
        read=lambda text: slurm.parse_slurm_node(DRAINED_NODE, text).default_partition,
        texts=[examples.PARTITIONS],
        errors=(),
    ),
    "scontrol show config": Reader(read=slurm.propagates_memlock, texts=[examples.SLURM_CONFIG], errors=()),
    "scontrol show topology": Reader(read=read_slurm_topology, texts=[examples.SLURM_TOPOLOGY], errors=()),
    "scontrol show hostnames": Reader(read=read_host_list, texts=["gpu01\ngpu02\n"], errors=(InputError,)),
    "scontrol show job": Reader(
        read=lambda text: slurm_job.parse_shares(text, number="4711"), texts=[examples.SLURM_JOB], errors=()
    ),
    "squeue": Reader(
        read=with_client(slurm_job, lambda: slurm_job.job_status("4711")),
        texts=[examples.SQUEUE],
        errors=(InputError,),
    ),
    "Slurm's nodes": Reader(read=read_nodes(Slurm()), texts=[DRAINED_NODE], errors=(cluster.SchedulerError,)),
    "Kubernetes' nodes": Reader(
        read=read_nodes(Kubernetes()), texts=[examples.KUBERNETES_NODE], errors=(cluster.SchedulerError,)
    ),
    "kubectl get": Reader(
        read=with_client(kubectl, lambda: [pod.keys() for pod in kubectl.Kubectl(None).pods("job=a")]),
        texts=[examples.PODS],
        errors=(InputError,),
    ),
    "our drain reason": Reader(read=hold.parse_hold, texts=[examples.HOLD], errors=()),
}

FILTERS = {
    "parse_perftest": Reader(
        read=parse_perftest.parse_perftest, texts=[examples.BANDWIDTH.rstrip()], errors=(AnsibleFilterError,)
    ),
    "parse_nccl_tests": Reader(
        read=parse_nccl_tests.parse_nccl_tests,
        texts=[CHECKED_TABLE.rstrip()],
        errors=(AnsibleFilterError,),
        derived=TABLE_COUNTS,
    ),
    "parse_nvbandwidth": Reader(
        read=parse_nvbandwidth.parse_nvbandwidth, texts=[NVBANDWIDTH.rstrip()], errors=(AnsibleFilterError,)
    ),
    "parse_nccl_log": Reader(
        read=parse_nccl_log.parse_nccl_log,
        texts=[HEALTHY_LOG.rstrip()],
        errors=(AnsibleFilterError,),
        failures=[FAILED_LOG, startup(1, complete=False)],
        is_healthy=lambda report: report["verdict"] == "pass",
    ),
}

READERS = BENCHMARKS | GPUS | NETWORK | LOGS | SETTINGS | SCHEDULERS | FILTERS
