"""Marginal links, RoCE's flow control and the soak, through the real playbook, modules and agents."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.lab import wait_for
from tests.lab.sysfs import write
from tests.link_output import EFFECTIVE_BER, mlnx_qos, mlxlink

BENCHMARKS = {
    "standins": ["update-grub", "ib_write_bw", "ib_write_lat"],
    "sys": {"module/nvidia_peermem/version": "570.86.15"},
}
LOSSLESS_CLASS = {"files": {"/etc/nccl.conf": "NCCL_IB_TC=106\n"}}
LOSING = {"ports": {"mlx5_0": {"rising": ["hw_counters/packet_seq_err"]}}}


def install(host, tool, output):
    path = host.path(f"/usr/local/bin/{tool}")
    path.write_text(f"#!/bin/sh\ncat <<'END'\n{output}\nEND\n")
    path.chmod(0o755)


def is_soaking(host):
    return any("32" in call["arguments"] for call in host.calls("ib_write_bw"))


def test_a_bad_cable_and_a_host_without_pfc_are_named_without_load(start_lab):
    lab = start_lab("roce", hosts=3, every_host=BENCHMARKS | LOSSLESS_CLASS)
    for host in lab:
        install(host, "mlnx_qos", mlnx_qos())
    install(lab["gpu01"], "mlxlink", mlxlink({EFFECTIVE_BER: "2E-10"}))
    install(lab["gpu02"], "mlnx_qos", mlnx_qos(trust="pcp", pfc=()))
    write(lab["gpu03"].sysfs.root, {"class/net/rail1/carrier_down_count": 250})

    run = lab.verify(layers="platform")
    assert sorted(run.blamed()) == [("bit_errors", "gpu01", None), ("roce_qos", "gpu02", None)]
    assert [each["device"] for each in run.findings("warn", "link_flaps")] == ["mlx5_1:1"]
    assert "not read on 4 ports" in run.findings("skipped", "bit_errors")[0]["summary"]
    assert run.report["hosts"]["gpu03"]["links"]["mlx5_0:1"]["qos"]["priority"] == 3


@pytest.mark.long
def test_a_flap_in_the_soak_is_named_with_its_time(start_lab):
    lab = start_lab("every_role", hosts=3, every_host=BENCHMARKS)
    flaps = {"class/infiniband/mlx5_0/ports/1/counters/link_downed": 0}
    write(lab["gpu02"].sysfs.root, flaps)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lab.verify, layers="fabric", soak_seconds=8)
        wait_for(lambda: is_soaking(lab["gpu02"]) or running.done(), seconds=300, pause=0.02)
        write(lab["gpu02"].sysfs.root, dict.fromkeys(flaps, 1))
        flapped_at = time.time()
    run = running.result()
    assert run.blamed() == [("link_flaps", "gpu02", "mlx5_0:1")]
    start, end = re.findall(r"\d\d:\d\d:\d\d", run.findings("fail")[0]["summary"])
    assert seconds_from(start, flapped_at) <= seconds_from(start, end) + 1
    assert run.report["coverage"]["layers"]["fabric"]["soak_seconds"] >= 8
    assert [host.leftovers() for host in lab] == [[]] * 3


def seconds_from(time_of_day, later):
    """`later` is a time of day too, or seconds since the epoch."""

    def seconds(text):
        hours, minutes, rest = map(int, text.split(":"))
        return 3600 * hours + 60 * minutes + rest

    return ((seconds(later) if isinstance(later, str) else later) - seconds(time_of_day)) % 86400


@pytest.mark.long
def test_a_rail_that_loses_packets_under_many_to_one_fails_and_blames_no_host(start_lab):
    on_one_leaf = {"faults": LOSING, "vars": {"gpufabric_switches": "leaf1"}}
    lab = start_lab("roce", hosts=3, every_host=BENCHMARKS | LOSSLESS_CLASS | on_one_leaf)
    for host in lab:
        install(host, "mlnx_qos", mlnx_qos())
    run = lab.verify(layers="fabric")
    assert run.blamed() == [("incast", None, None)]
    assert {entry["disposition"] for entry in run.report["hosts"].values()} == {"ok"}


@pytest.mark.long
def test_a_gpu_that_throttles_for_a_while_in_the_soak_is_named(start_lab):
    lab = start_lab("verify", hosts=2)
    host = lab["gpu02"]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lab.verify, layers="fabric,nccl", soak_seconds=40)
        wait_for(lambda: is_soaking(host) or running.done(), seconds=600)
        host.set_faults(health={1: {"throttles": ["hw_thermal_slowdown"]}})
        time.sleep(15)
        host.set_faults()
    run = running.result()
    assert run.blamed() == [("gpu_slowdown", "gpu02", host.sysfs.gpus[1])]
    assert "s into the soak: it is too hot" in run.findings("fail")[0]["summary"]
    assert [each.leftovers() for each in lab] == [[], []]
