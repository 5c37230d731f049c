"""Proves the lab itself, so that a failure in another test here points at the product."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.vm.guest import GPU_BRIDGES, GPUS, OTHER_BRIDGE, STUB_PEERMEM, WORKING_PEERMEM, cluster


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    with cluster(2, tmp_path_factory.mktemp("guests")) as lab:
        yield lab.guests


def test_no_unit_fails_at_boot(guests):
    assert guests["vm1"].run("systemctl --failed --no-legend").stdout == ""


@pytest.mark.parametrize(("nic", "address"), [("data0", "192.168.100.2"), ("data1", "192.168.101.2")])
def test_data_network_carries_full_frames(guests, nic, address):
    # 4172 bytes and the headers fill the MTU.
    assert " 1 received" in guests["vm1"].run(f"ping -c 1 -W 10 -M do -s 4172 -I {nic} {address}").stdout


def test_data_networks_are_separate(guests):
    # Linux answers ARP on any NIC, so on a shared wire vm2 would learn the sender on data1 too.
    guests["vm1"].run("ping -c 1 -W 10 192.168.100.2")
    neighbours = guests["vm2"].run("ip -4 neighbour show 192.168.100.1").stdout
    assert re.findall(r"dev (\w+)", neighbours) == ["data0"]


def test_soft_roce_moves_data(guests):
    benchmark = "timeout 120 ib_write_bw -d rxe0 -F -n 50 --report_gbits"
    with ThreadPoolExecutor() as pool:
        server = pool.submit(guests["vm2"].run, benchmark)
        # The client tries only once, and a probe that connects would use up the server.
        guests["vm2"].run("until ss -Hltn sport = 18515 | grep -q .; do sleep 0.5; done", timeout=60)
        output = guests["vm1"].run(f"{benchmark} 192.168.100.2").stdout
        server.result()
    row = re.search(r"^ *65536\s+50\s+\S+\s+(?P<average>\S+)", output, re.MULTILINE)
    assert row, output
    assert float(row["average"]) > 0


@pytest.mark.parametrize("bridge", [*GPU_BRIDGES, OTHER_BRIDGE])
def test_bridge_redirects(guests, bridge):
    assert guests["vm1"].acs_control(bridge) == 0x001D


def test_iommu_translates(guests):
    assert {guests["vm1"].iommu_type(gpu) for gpu in GPUS} <= {"DMA", "DMA-FQ"}


@pytest.mark.parametrize(("bridge", "gpu"), list(zip(GPU_BRIDGES, GPUS)))
def test_gpu_sits_behind_its_bridge(guests, bridge, gpu):
    identity = guests["vm1"].run(f"cd /sys/bus/pci/devices/{bridge}/{gpu} && cat vendor class").stdout
    assert identity.split() == ["0x10de", "0x030200"]


def test_working_standin_loads(guests):
    assert guests["vm1"].run(f"insmod {WORKING_PEERMEM} && cat /sys/module/nvidia_peermem/version").stdout == "0.0.1\n"


def test_stub_standin_fails_like_the_real_stub(guests):
    guests["vm2"].run(f"install -D -t /lib/modules/$(uname -r)/updates {STUB_PEERMEM} && depmod")
    result = guests["vm2"].run("modprobe nvidia-peermem", check=False)
    assert result.returncode != 0
    assert "Invalid argument" in result.stderr
