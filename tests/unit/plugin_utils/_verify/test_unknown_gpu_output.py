"""What the tools for GPUs and links print that we do not know shows no fault, and is no pass."""

import json
from dataclasses import asdict, replace

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._agent.answers import PARSERS, plain
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.counters import read_counters
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.links import read_links
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.rdma import read_rdma
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import Output
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.probe import PROBE, REPORT_MARK
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.output import OutputError
from ansible_collections.gpufabric.nccl.plugins.module_utils._system import process
from tests.fleet_simulation import World, make_fleet
from tests.lab.gpu_output import gpu_output
from tests.lab.sysfs import Sysfs, write
from tests.layer_helpers import GPU, driver, give_amd_gpus, see
from tests.link_output import RAW_BER, RX_POWER, dcb_app, mlnx_qos, mlxlink
from tests.link_simulation import linked_fleet, spoil
from tests.probe_simulation import ProbeWorld, as_stock_image, failure, give_probe
from tests.tool_output import warn

HOSTS = ["gpu01", "gpu02", "gpu03", "gpu04"]
ERROR, GARBLED = "The flux capacitor is out of tune (4711)", "\x7fELF\x02 {<[ \ufffd\ufffd 12"
COPIES = gpu_output(GPU[:2], {})["nvbandwidth"]


@pytest.fixture(params=[HOSTS[1:2], HOSTS], ids=["one", "all"])
def hosts(request):
    return request.param


def assert_untested(world, hosts):
    found = {name: entry["disposition"] for name, entry in world.report["hosts"].items()}
    assert found == {name: "untested" if name in hosts else "ok" for name in HOSTS}
    assert not [each for each in world.findings("fail") if each["fault_kind"] == "hardware"]


def assert_a_gap(world, hosts, words):
    """An optional tool that works on no host counts as absent. One that fails on some hosts leaves them untested."""
    assert_untested(world, [] if hosts == HOSTS else hosts)
    assert world.report["verdict"] == ("pass" if hosts == HOSTS else "fail")
    said = [each for each in world.session.ledger.findings if words in each.summary]
    assert said
    assert all(each.status != "pass" and each.not_covered in world.report["not_covered"] for each in said)


def finished(parser, text, code=0):
    """As the agent hands it in."""
    try:
        return Output(code, plain(PARSERS[parser](text)), message=text[-600:])
    except OutputError as error:
        return Output(code, unreadable=str(error), message=text[-600:])


STATES = [
    {"smi_error": ERROR},
    {"misprints": {"status": ["", GARBLED]}},
    {"misprints": {"status": ["</nvidia_smi_log>", ""]}},
    {"misprints": {"status": ['gpu id="', 'gpu id="slot ']}},
    {"misprints": {"status": ["dram_uncorrectable", "dram_beyond_repair"]}},
    {"misprints": {"status": ["Not Active", "Dormant"]}},
    {"misprints": {"status": ["Success", "Splendid"]}},
    {"fabric_state": "Dreaming"},
    {"health": {1: {"recovery_action": "Meditate"}}},
    {"health": {1: {"uncorrectable": "Unknown Error"}}},
    {"health": {1: {"remap_pending": "Perhaps"}}},
    {"health": {1: {"fabric_bandwidth": "Ample"}}},
]


@pytest.mark.parametrize("faults", STATES, ids=json.dumps)
def test_nvidia_smis_state_before_any_load(hosts, faults):
    fleet = make_fleet(layers="platform")
    for name in hosts:
        driver(fleet.hosts[name], **faults)
    world = World().verify(fleet)
    assert_untested(world, hosts)
    assert not {each["host"] for each in world.findings("pass", "gpu_health")}.intersection(hosts)


def test_a_value_that_we_do_not_know_is_named_with_the_drivers_version():
    fleet = make_fleet(layers="platform")
    driver(fleet.hosts["gpu02"], health={1: {"recovery_action": "Meditate"}})
    (finding,) = World().verify(fleet).findings("fail")
    assert "unread with driver 570.86.15: gpu_recovery_action is 'Meditate'" in finding["summary"]


@pytest.mark.parametrize(
    "faults",
    [
        *STATES,
        *({"misprints": {name: ["", GARBLED]}} for name in ("topology", "p2p", "nvlinks")),
        {"misprints": {"topology": ["NV18", "WARP"]}},
        {"misprints": {"p2p": ["OK", "U"]}},
        {"misprints": {"nvlinks": ["Link 3: 26.562 GB/s", "Link 3: <resting>"]}},
    ],
    ids=json.dumps,
)
def test_nvidia_smis_links_and_its_state_after_load(hosts, faults):
    assert_untested(World(gpus=dict.fromkeys(hosts, faults)).verify(make_fleet(layers="gpu_peer")), hosts)


@pytest.mark.parametrize("misprint", [["", GARBLED], ["Errors: 0", "Errors: few"], ["Re", "Un"]], ids=str)
def test_nvidia_smis_link_counters(hosts, misprint):
    faults = {"misprints": {"nvlink-errors": misprint}}
    world = World(gpus=dict.fromkeys(hosts, faults)).verify(make_fleet(layers="gpu_peer"))
    assert_a_gap(world, hosts, "counters cannot be read")


def test_amdgpus_counters(hosts):
    fleet = give_amd_gpus(make_fleet(layers="platform"))
    for name in hosts:
        driver(fleet.hosts[name], health={1: {"uncorrectable": "many"}})
    assert_untested(World().verify(fleet), hosts)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (ERROR, 1),
        (f"[CUDA_ERROR_OF_THE_FUTURE] {ERROR} in expression cuMemcpyAsync()", 1),
        (GARBLED, 0),
        (COPIES[:-40], 0),
        (COPIES.replace("Passed", "Pondered"), 0),
        (COPIES.replace("55.0", "fast"), 0),
    ],
    ids=["error", "CUDA's error", "garbled", "cut off", "status", "cell"],
)
def test_nvbandwidth(hosts, text, code):
    def mishap(command):
        return finished("nvbandwidth", text, code) if command.tool == "nvbandwidth" and command.host in hosts else None

    assert_untested(ProbeWorld(mishap=mishap).verify(give_probe(make_fleet(layers="gpu_peer"))), hosts)


@pytest.mark.parametrize("layer", ["gpu_peer", "nccl"])
@pytest.mark.parametrize(
    "worker",
    [
        failure("driver", f"cuMemcpyAsync gave {ERROR}", 4711, stage="copy"),
        failure("library", f"ncclAllReduce gave {ERROR}", 1, last_lines=[warn("gpu", f"Cuda failure {ERROR}").strip()]),
        failure("library", f"ncclAllReduce gave {ERROR}", 4711),
    ],
    ids=["driver", "in the library", "library"],
)
def test_the_probes_errors(hosts, layer, worker):
    world = ProbeWorld(broken_rank=dict.fromkeys(hosts, worker)).verify(as_stock_image(make_fleet(layers=layer)))
    assert_untested(world, hosts)


@pytest.mark.parametrize("layer", ["gpu_peer", "nccl"])
@pytest.mark.parametrize("kind", ["garbled", "cut off", "stage", "no worker", "no figure"])
def test_the_probes_report(hosts, layer, kind):
    def report(workers):
        fields = {"workers": workers, "cpus": "0-7", "memlock": "unlimited", "timed_out": False}
        return f"{REPORT_MARK} {json.dumps(fields)}\n"

    worker = {"rank": 0, "pid": 1, "gpu": GPU[0]}
    texts = {
        "garbled": GARBLED,
        "cut off": report([worker])[:40],
        "stage": report([worker | {"stage": "dreaming"}]),
        "no worker": report([]),
        "no figure": report([worker | {"stage": "done"}]),
    }

    def mishap(command):
        return finished("probe", texts[kind]) if command.tool == PROBE and command.host in hosts else None

    assert_untested(ProbeWorld(mishap=mishap).verify(as_stock_image(make_fleet(layers=layer))), hosts)


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Gives a function that installs the one tool that a node with a RoCE port has, and then the node's sysfs."""
    spec = {"interfaces": {"rail1": {"address": "10.0.0.1/24"}}, "rdma": {"mlx5_1": {"netdev": "rail1"}}}
    monkeypatch.setattr(process, "search_path", lambda: str(tmp_path / "bin"))

    def having(tool, text, code):
        write(tmp_path, {"printed": text, f"bin/{tool}": f"#!/bin/sh\ncat {tmp_path}/printed\nexit {code}"})
        (tmp_path / "bin" / tool).chmod(0o755)
        return Sysfs(tmp_path / "sys", spec).root

    return having


def link_in(sys):
    (port,) = read_rdma(sys).ports
    return read_links({port.name: port.pci}, sys)[port.name]


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (ERROR, 1, ERROR),
        (GARBLED, 0, "mlxlink cannot read"),
        (mlxlink(counters={RAW_BER: "slight"}), 0, "mlxlink 4.34.1-10 gives values that we do not know"),
        (mlxlink(module={RX_POWER: "bright"}), 0, "is 'bright'"),
    ],
    ids=["error", "garbled", "rate", "light"],
)
def test_mlxlink(hosts, node, text, code, words):
    link, fleet = link_in(node("mlxlink", text, code)), linked_fleet(layers="platform")
    spoil(fleet, hosts, signal=link.signal, signal_error=link.signal_error)
    world = World().verify(fleet)
    assert_a_gap(world, hosts, words)
    assert bool(world.findings("pass", "bit_errors")) == (hosts != HOSTS)


@pytest.mark.parametrize(
    ("tool", "text", "code"),
    [
        ("mlnx_qos", ERROR, 1),
        ("mlnx_qos", GARBLED, 0),
        ("mlnx_qos", mlnx_qos(trust="instinct"), 0),
        ("mlnx_qos", mlnx_qos().replace("prio:", "class:"), 0),
        ("dcb", ERROR, 1),
        ("dcb", GARBLED, 0),
        ("dcb", json.dumps({"prio_pfc": ["on"] * 8} | json.loads(dcb_app({26: 3}))), 0),
    ],
    ids=lambda value: str(value)[:12],
)
def test_the_tools_for_qos(hosts, node, tool, text, code):
    fleet = linked_fleet(layers="platform", roce=True)
    spoil(fleet, hosts, qos=link_in(node(tool, text, code)).qos)
    assert_a_gap(World().verify(fleet), hosts, "PFC was not read")


@pytest.mark.parametrize(
    ("text", "code"),
    [(ERROR, 1), (GARBLED, 0), ("NIC statistics:\n     rx_packets: 7\n     rx_crc_errors_phy: some", 0)],
    ids=["error", "garbled", "value"],
)
def test_ethtool(hosts, node, text, code):
    answer = Output(0, asdict(read_counters("", "rail1", node("ethtool", text, code))))
    world = World(mishap=lambda command: answer if command.tool == "counters" and command.host in hosts else None)
    assert_a_gap(world.verify(make_fleet(layers="fabric")), hosts, "ethtool -S rail1")


def with_counters_of_gpu02(counters, layers="fabric"):
    def answer(command):
        return Output(0, counters) if (command.tool, command.host) == ("counters", "gpu02") else None

    return World(mishap=answer).verify(make_fleet(layers=layers))


@pytest.mark.parametrize("tool", ["ethtool", "another"], ids=["a bond", "not installed"])
def test_counters_that_one_host_does_not_offer_are_only_a_gap(node, tool):
    world = with_counters_of_gpu02(asdict(read_counters("", "rail1", node(tool, "no stats available", 94))))
    assert_untested(world, [])
    assert "some ports' error counters" in world.report["not_covered"]


def test_one_host_without_a_tool_for_qos_is_only_a_gap(node):
    fleet = linked_fleet(layers="platform", roce=True)
    spoil(fleet, ["gpu02"], qos=link_in(node("another", "", 0)).qos)
    world = World().verify(fleet)
    assert_untested(world, [])
    assert "PFC on 2 ports" in world.report["not_covered"]


@pytest.mark.parametrize(("counter", "untested"), [("symbol_error", ["gpu02"]), ("port_xmit_discards", [])])
def test_a_port_whose_physical_errors_can_rise_no_further_does_not_pass(counter, untested):
    assert_untested(with_counters_of_gpu02({"values": {counter: 65535}, "unreadable": []}), untested)


def test_a_host_with_unreadable_counters_still_takes_part_in_the_collectives():
    world = with_counters_of_gpu02({"values": {}, "unreadable": ["symbol_error"]}, layers="fabric,nccl")
    assert_untested(world, ["gpu02"])
    assert not world.findings("skipped", "left_out")


def test_the_kernels_log(hosts):
    fleet = make_fleet(layers="platform")
    for name in hosts:
        host = fleet.hosts[name]
        see(host, driver=replace(host.seen.driver, log_error=ERROR))
    assert_a_gap(World().verify(fleet), hosts, ERROR)
