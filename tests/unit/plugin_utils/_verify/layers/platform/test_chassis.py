from dataclasses import replace

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.chassis import (
    Chassis,
    Disk,
    MemoryErrors,
    PcieErrors,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu import DriverStatus, GpuStatus
from tests.fleet_simulation import World, make_fleet
from tests.layer_helpers import GPU, see, troubles

GIB, DAY = 2**30, 86400
BRIDGE = "0000:0f:00.0"
SERVER = Chassis(
    model="XE9680",
    serial="7XK",
    bios_version="2.4.4",
    memory_bytes=2015 * GIB,
    cpus=224,
    uptime_seconds=3600,
    memory_errors=MemoryErrors(corrected=2, uncorrected=0),
    pcie_errors={GPU[0]: PcieErrors({"RxErr": 3, "NonFatalErr": 9000}, {"UnsupReq": 40}, {"SDES": 1})},
    disks=[Disk("/", 300 * GIB, 900 * GIB)],
)


def verified(size=4, vbios="96.00.74.00.01", **changes):
    """The changes are the second host's."""
    fleet = make_fleet(size, layers="platform")
    for name, host in fleet.hosts.items():
        is_odd = name == "gpu02"
        gpus = [GpuStatus(GPU[0], vbios="96.00.74.00.01"), GpuStatus(GPU[1], vbios=vbios if is_odd else None)]
        see(host, chassis=replace(SERVER, **changes) if is_odd else SERVER, driver=DriverStatus(gpus=gpus))
    return World().verify(fleet)


def link(address, correctable=(), nonfatal=(), fatal=()):
    return {"pcie_errors": {address: PcieErrors(dict(correctable), dict(nonfatal), dict(fatal))}}


def test_healthy_servers_pass_and_their_serial_numbers_are_on_record():
    world = verified()
    assert troubles(world) == []
    assert {"host_memory", "pcie_errors", "disk"} <= {each["check"] for each in world.findings("pass")}
    assert world.report["hosts"]["gpu02"]["chassis"]["serial"] == "7XK"


@pytest.mark.parametrize(
    ("changes", "status", "check", "device", "words"),
    [
        ({"memory_errors": MemoryErrors(0, 1, ["DIMM_A3"])}, "fail", "host_memory", None, "DIMM_A3. The server's"),
        ({"memory_errors": MemoryErrors(5000, 0)}, "warn", "host_memory", None, "5000 corrected"),
        (link(GPU[1], fatal={"DLP": 1}), "fail", "pcie_errors", GPU[1], "1 fatal error (DLP)"),
        (link(BRIDGE, nonfatal={"CmpltTO": 2}), "warn", "pcie_errors", BRIDGE, "2 uncorrected errors"),
        (link(BRIDGE, {"BadTLP": 700}), "warn", "pcie_errors", BRIDGE, "700 corrected errors (BadTLP)"),
        ({"disks": [*SERVER.disks, Disk("/var", 0, 100 * GIB)]}, "fail", "disk", None, "/var is 100 % full"),
        ({"disks": [Disk("/", 5 * GIB, 100 * GIB)]}, "warn", "disk", None, "95 % full, with 5 GiB free"),
        (
            {"memory_bytes": 1952 * GIB},
            "warn",
            "host_size",
            None,
            "1952 GiB of memory, and most comparable hosts have 2015",
        ),
        ({"cpus": 112}, "warn", "host_size", None, "112 CPUs"),
        ({"bios_version": "1.8.2"}, "warn", "version", None, "BIOS version is 1.8.2"),
        ({"vbios": "96.00.61.00.0B"}, "warn", "version", None, "VBIOS version is 96.00.61.00.0B, 96.00.74.00.01"),
    ],
)
def test_one_odd_server_is_named(changes, status, check, device, words):
    world = verified(**changes)
    assert troubles(world) == [(status, check, "gpu02", device)]
    assert words in world.findings(status)[0]["summary"]
    assert world.report["hosts"]["gpu02"]["disposition"] == ("faulty" if status == "fail" else "ok")


@pytest.mark.parametrize(
    "changes",
    [
        {"memory_errors": MemoryErrors(5000, 0), "uptime_seconds": 200 * DAY},
        {"disks": [Disk("/", 300 * GIB, 30_000 * GIB), Disk("/tmp", GIB // 2, GIB)]},
        {"memory_bytes": 2011 * GIB},
        {"model": "SYS-821GE", "memory_bytes": 1007 * GIB, "cpus": 96, "bios_version": "1.0"},
    ],
)
def test_what_is_normal_is_not_reported(changes):
    assert troubles(verified(**changes)) == []


def test_of_two_servers_neither_has_the_odd_bios():
    assert troubles(verified(2, bios_version="1.8.2")) == [("warn", "version", None, None)]


def test_counters_that_a_guest_lacks_are_skipped_and_not_passed():
    world = verified(memory_errors=None, pcie_errors={})
    own = [each for each in world.report["findings"] if each["host"] == "gpu02"]
    statuses = [each["status"] for each in own if each["check"] in ("host_memory", "pcie_errors")]
    assert statuses == ["skipped", "skipped"]
