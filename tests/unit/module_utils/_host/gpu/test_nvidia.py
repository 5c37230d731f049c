import csv
import re

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._host.gpu.devices import find_gpus
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.gpu.discovery import (
    find_accelerators,
    read_gpu_status,
    read_gpus,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.gpu.nvidia import (
    QUERY_FIELDS,
    NvidiaDriver,
    parse_gpu_query,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.gpu.nvlink import (
    correctable_counters,
    critical_counters,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu_links import Imex
from ansible_collections.gpufabric.nccl.plugins.module_utils._system.process import Finished
from tests.gpu_simulation import canned_tools
from tests.lab.gpu_output import gpu_output, nvlink_errors
from tests.lab.sysfs import Sysfs, write

ADDRESSES = ["0000:10:00.0", "0000:20:00.0", "0000:30:00.0"]


def driver_with(output, root):
    return NvidiaDriver(root / "sys", root / "proc", canned_tools(output))


def test_links_go_to_their_gpus_when_nvidia_smi_does_not_list_them_by_address(tmp_path):
    found = driver_with(gpu_output(ADDRESSES[::-1], {"nvlinks": {0: 16}}), tmp_path).read_interconnect()
    assert [len(found.link_rates[address]) for address in ADDRESSES] == [18, 18, 16]
    assert [pair.links for pair in found.pairs] == [18, 16, 16]


def test_errors_go_to_their_gpu_when_another_is_left_out(tmp_path):
    output = gpu_output(ADDRESSES, {}) | {"nvlink-errors": nvlink_errors(ADDRESSES[1:], {"nvlink_errors_on": 0}, 1)}
    counters = driver_with(output, tmp_path).read_link_counters()
    assert {address: sum(counts.values()) for address, counts in counters.critical.items()} == {
        ADDRESSES[1]: 7,
        ADDRESSES[2]: 0,
    }


def test_a_matrix_of_fewer_gpus_than_are_listed_is_refused(tmp_path):
    output = gpu_output(ADDRESSES, {}) | {"topology": gpu_output(ADDRESSES[1:], {})["topology"]}
    assert "does not show the GPUs" in driver_with(output, tmp_path).read_interconnect().error


def test_silence_about_nvlink_is_an_error_only_where_there_is_nvlink(tmp_path):
    silent = {"nvlinks": "", "nvlink-errors": ""}
    on_pcie = driver_with(gpu_output(ADDRESSES, {"all_nvlinks": 0}) | silent, tmp_path)
    assert on_pcie.read_interconnect().error is None
    assert on_pcie.read_link_counters().error is None
    linked = driver_with(gpu_output(ADDRESSES, {}) | silent, tmp_path)
    assert linked.read_interconnect().error == "The output is empty."
    assert linked.read_link_counters().error == "The output is empty."


def test_nvlink_5s_counters_are_graded_as_dcgm_does():
    errors = ["Malformed packet", "Buffer overrun", "Rx", "Rx remote", "Rx General", "Local link integrity"]
    fatal = [*(f"{name} Errors" for name in (*errors, "Effective", "Symbol")), "Total link recovery events"]
    counters = dict.fromkeys([*fatal, "Tx packets", "FEC Errors - 1", "Raw Errors", "CRC Errors"], 1)
    assert list(critical_counters(counters)) == fatal
    assert list(correctable_counters(counters)) == ["CRC Errors"]


def test_imex_is_read_from_its_process_its_channel_and_its_list(tmp_path):
    driver = driver_with({}, tmp_path)
    assert driver.read_fabric().imex == Imex()
    files = {
        "proc/31/comm": "nvidia-imex",
        "dev/nvidia-caps-imex-channels/channel0": "",
        "etc/nvidia-imex/nodes_config.cfg": "# rack 1\r\n10.0.0.1\r\n\r\n 10.0.0.2 # spare",
    }
    write(tmp_path, files)
    assert driver.read_fabric().imex == Imex(runs=True, has_channel=True, peers=["10.0.0.1", "10.0.0.2"])


def test_a_gpu_whose_config_space_is_all_ones_is_lost_and_a_virtual_function_is_not(tmp_path):
    lost, virtual = Sysfs(tmp_path, {"gpus": 2}).gpus
    write(tmp_path / "bus/pci/devices" / lost, {"config": b"\xff" * 64})
    write(tmp_path / "bus/pci/devices" / virtual, {"config": b"\xff" * 4 + bytes(60)})
    status = read_gpu_status(find_gpus(tmp_path), tmp_path, canned_tools(gpu_output([virtual], {})))
    assert status.lost == [lost]


def test_dgx_spark_has_no_gpudirect(tmp_path):
    (address,) = Sysfs(tmp_path / "sys", {"gpus": 1}).gpus
    assert driver_with({}, tmp_path).read_peer_memory().supported
    write(tmp_path / "sys/bus/pci/devices" / address, {"device": "0x2e12"})
    assert not driver_with({}, tmp_path).read_peer_memory().supported


def test_another_makers_accelerator_is_seen_and_a_console_adapter_is_not(tmp_path):
    gaudi, console = Sysfs(tmp_path, {"gpus": 2}).gpus
    write(tmp_path / "bus/pci/devices" / gaudi, {"vendor": "0x1da3", "device": "0x1020", "class": "0x120000"})
    write(tmp_path / "bus/pci/devices" / console, {"vendor": "0x1002", "device": "0x515e", "class": "0x030000"})
    assert find_gpus(tmp_path) == []
    assert find_accelerators(tmp_path) == [gaudi]


@pytest.mark.parametrize(
    ("name", "model", "driver"),
    [
        ("h200", "NVIDIA H200", "590.48.01"),
        ("h100-mig", "NVIDIA H100 80GB HBM3", "590.48.01"),
        ("l40s", "NVIDIA L40S", "595.80"),
    ],
)
def test_real_nvidia_smi_values(samples, name, model, driver):
    with (samples / f"nvidia-smi-csv/{name}-all-fields.csv").open() as stream:
        row = next(csv.DictReader(stream, skipinitialspace=True))
    ((address, fields),) = parse_gpu_query(", ".join(row[field] for field in QUERY_FIELDS)).items()
    assert address == row["pci.bus_id"][4:].lower()
    assert fields["name"] == model
    assert fields["driver_version"] == driver


@pytest.mark.parametrize(
    ("script", "error", "models"),
    [
        ("echo 'Failed to initialize NVML: mismatch'; exit 18", "Failed to initialize NVML: mismatch", [None, None]),
        ("echo 'No devices were found'", "No devices were found", [None, None]),
        ("echo '00000000:13:00.0, H100, [N/A], 570.1'", "nvidia-smi does not list 0000:23:00.0", ["H100", None]),
        (None, "nvidia-smi is not installed", [None, None]),
    ],
)
def test_a_broken_nvidia_smi_hides_no_gpu(tmp_path, monkeypatch, script, error, models):
    Sysfs(tmp_path / "sys", {"gpus": 2})
    if script:
        write(tmp_path, {"nvidia-smi": f"#!/bin/sh\n{script}"})
        (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    facts = read_gpus([], tmp_path / "sys")
    assert facts.nvidia_smi_error == error
    assert [gpu.model for gpu in facts.gpus] == models


NOTE = " [Deprecated; will be removed in CUDA 14.0. Use KMD Version instead]"


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_driver_that_deprecates_its_version_field_or_has_removed_it(tmp_path, is_removed):
    write(tmp_path, {"sys/module/nvidia/version": "610.47"})
    versions = "<kmd_version>610.47</kmd_version><cuda_umd_version>13.3</cuda_umd_version>"
    if not is_removed:
        versions = f"<driver_version>610.47{NOTE}</driver_version><cuda_version>13.3{NOTE}</cuda_version>"
    xml = re.sub("<driver_version>.*</cuda_version>", versions, gpu_output(ADDRESSES, {})["status"])

    def run(command, _seconds):
        row = "00000000:10:00.0, NVIDIA B200, GPU-1"
        if "-x" in command:
            return Finished("nvidia-smi", 0, xml)
        if "driver_version" not in "".join(command):
            return Finished("nvidia-smi", 0, row)
        if is_removed:
            return Finished("nvidia-smi", 2, 'Field "driver_version" is not a valid field to query.')
        return Finished("nvidia-smi", 0, f"{row}, 610.47{NOTE}")

    driver = NvidiaDriver(tmp_path / "sys", tmp_path / "proc", run)
    identities, error = driver.identify()
    assert (identities[ADDRESSES[0]].driver_version, error) == ("610.47", None)
    status = driver.read_status()
    assert (status.driver_version, status.cuda_version) == ("610.47", "13.3")
