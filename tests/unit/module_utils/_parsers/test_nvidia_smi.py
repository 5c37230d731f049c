import contextlib

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.nvidia_smi_links import (
    NvlinkStatus,
    parse_nvlink_errors,
    parse_nvlink_status,
    parse_p2p,
    parse_topology,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.output import OutputError
from tests.tool_output import DISGUISES, as_listed, expected_values

TOPOLOGY = """\
\t\x1b[4mGPU0\tGPU1\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m
GPU0\t X \tNV18\tPIX\t0-15,32-47\t0\t\tN/A
GPU1\tNV18\t X \tSYS\t16-31\tN/A\t\tN/A
NIC0\tPIX\tSYS\t X \t\t\t

Legend:

  X    = Self

NIC Legend:

  NIC0: mlx5_4
"""
P2P = " \tGPU0\tGPU1\t\n GPU0\tX\tCNS\t\n GPU1\tOK\tX\t\n\nLegend:\n\n  X    = Self\n"
STATUS = """\
GPU 0: NVIDIA H100 (UUID: GPU-a)
\t Link 0: 26.562 GB/s
\t Link 1: <inactive>
GPU 1: NVIDIA H100 (UUID: GPU-b)
NVML: Unable to retrieve NVLink information as all links are inActive
"""
ERRORS = """\
GPU 0: NVIDIA B200 (UUID: GPU-a)
\t Link 0: Replay Errors: 3
\t Link 0: Effective BER: 15e-255
\t Link 0: FEC Errors - 1: 0

\t Link 1: Replay Errors: N/A
\t Link 1: Effective BER: 15e-255
\t Link 1: FEC Errors - 1: 7
"""
PARSERS = [(parse_topology, TOPOLOGY), (parse_p2p, P2P), (parse_nvlink_status, STATUS), (parse_nvlink_errors, ERRORS)]
each_parser = pytest.mark.parametrize(("parser", "text"), PARSERS, ids=[parser.__name__ for parser, _ in PARSERS])


def test_every_topology_sample_gives_its_expected_values(samples):
    for text, expected in expected_values(samples, "nvidia-smi-topo"):
        topology = parse_topology(text)
        links = topology.links["GPU0"]
        best = min((links[nic] for nic in topology.nics), key="PIX PXB PHB NODE SYS".split().index, default=None)
        found = {
            "gpu_count": len(topology.gpus),
            "nic_count": len(topology.nics),
            "gpu0_nearest_nics": ",".join(nic for nic in topology.nics if links[nic] == best) or None,
            "gpu0_cpu_affinity": topology.cpu_affinity["GPU0"],
        }
        assert as_listed(found, expected) == expected


def test_every_p2p_sample_gives_its_expected_values(samples):
    for text, expected in expected_values(samples, "nvidia-smi-p2p"):
        pairs = parse_p2p(text)
        all_ok = all(cell in ("OK", "X") for row in pairs.values() for cell in row.values())
        found = {
            "gpu_count": len(pairs),
            "gpu0_to_gpu1": pairs["GPU0"]["GPU1"],
            "all_pairs_ok": "yes" if all_ok else "no",
        }
        assert as_listed(found, expected) == expected


def test_every_nvlink_sample_gives_its_expected_values(samples):
    for text, expected in expected_values(samples, "nvidia-smi-nvlink"):
        gpus = parse_nvlink_status(text)
        speeds = [f"{speed:g}" for gpu in gpus for speed in gpu.links if speed]
        found = {"gpu_count": len(gpus), "active_link_count": len(speeds), "link_speed_GBps": min(speeds, default=None)}
        assert as_listed(found, expected) == expected


def test_a_topology_names_nics_by_its_legend():
    topology = parse_topology(TOPOLOGY)
    assert topology.gpus == ["GPU0", "GPU1"]
    assert topology.nics == ["mlx5_4"]
    assert topology.links["mlx5_4"] == {"GPU0": "PIX", "GPU1": "SYS", "mlx5_4": "X"}
    assert topology.cpu_affinity == {"GPU0": "0-15,32-47", "GPU1": "16-31"}
    assert topology.numa == {"GPU0": 0}


def test_p2p_keeps_each_direction():
    assert parse_p2p(P2P) == {"GPU0": {"GPU0": "X", "GPU1": "CNS"}, "GPU1": {"GPU0": "OK", "GPU1": "X"}}


def test_inactive_links_and_the_drivers_note_are_kept():
    first, second = parse_nvlink_status(STATUS)
    assert first == NvlinkStatus(0, "GPU-a", [26.562, None], None)
    assert second.links == []
    assert second.note[-22:] == "all links are inActive"


def test_any_label_counts_if_its_value_is_a_count():
    counters = {"Link 0: Replay Errors": 3, "Link 0: FEC Errors - 1": 0, "Link 1: FEC Errors - 1": 7}
    assert parse_nvlink_errors(ERRORS) == {"GPU-a": counters}


@each_parser
def test_launchers_and_noise_change_nothing(parser, text):
    assert all(parser(disguise(text)) == parser(text) for disguise in DISGUISES.values())


@pytest.mark.parametrize("parser", [parser for parser, _ in PARSERS])
@pytest.mark.parametrize("text", ["", "Failed to initialize NVML: Driver/library version mismatch\n"])
def test_a_failed_tool_is_refused_in_its_own_words(parser, text):
    with pytest.raises(OutputError, match=text.strip() or "empty"):
        parser(text)


def test_a_lost_gpu_after_good_ones_is_refused():
    with pytest.raises(OutputError, match="Unknown Error"):
        parse_nvlink_status(STATUS + "Unable to determine the device handle for GPU2: Unknown Error\n")


@pytest.mark.parametrize(("parser", "text"), [(parse_topology, TOPOLOGY[: -len("lx5_4\n")]), (parse_p2p, P2P[:37])])
def test_a_cut_matrix_is_refused(parser, text):
    for end in range(len(text)):
        with pytest.raises(OutputError):
            parser(text[:end])


def test_a_cut_list_of_links_never_gives_a_wrong_link():
    for end in range(len(STATUS)):
        with contextlib.suppress(OutputError):
            links = parse_nvlink_status(STATUS[:end])[0].links
            assert links == [26.562, None][: len(links)]


def test_a_link_that_lacks_counters_is_refused():
    for end in range(ERRORS.index("Link 1") + len("Link"), len(ERRORS) - len("7\n")):
        with pytest.raises(OutputError):
            parse_nvlink_errors(ERRORS[:end].removesuffix("N/A"))
