import csv

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu import DriverStatus
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu_health import gpu_faults
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.nvidia_smi_health import (
    HEALTH_FIELDS,
    parse_health_query,
)


def test_real_drivers_have_every_field_and_their_gpus_no_fault(samples):
    gpus = []
    for path in (samples / "nvidia-smi-csv").iterdir():
        row = next(csv.DictReader(path.read_text().splitlines(), skipinitialspace=True))
        line = ", ".join(row[field.replace("throttle", "event")] for field in HEALTH_FIELDS)
        gpus += parse_health_query(line, HEALTH_FIELDS)[0]
    assert [gpu.unread for gpu in gpus] == [[]] * 3
    assert [gpu.recovery_action for gpu in gpus] == ["None"] * 3
    assert sum(gpu.has_joined_fabric for gpu in gpus) == 2
    assert gpu_faults(DriverStatus(gpus=gpus)) == []


@pytest.mark.parametrize(("name", "state"), [("550-fabric-h100", "Completed"), ("550-fabric-not_supported", None)])
def test_the_real_550_repeats_the_names_of_the_fabrics_fields(samples, name, state):
    header, _, rows = (samples / f"nvidia-smi-query-by-driver/{name}.csv").read_text().partition("\n")
    gpus, strange_lines = parse_health_query(rows, header.split(", "))
    assert [(gpu.fabric_state, gpu.has_joined_fabric, gpu.unread) for gpu in gpus] == [(state, bool(state), [])] * 8
    assert strange_lines == []


@pytest.mark.parametrize(("mode", "count"), [("Enabled", None), ("Disabled", 0), ("[N/A]", 0)])
def test_only_a_gpu_without_ecc_may_lack_a_count_of_errors(mode, count):
    fields = ("pci.bus_id", "ecc.errors.uncorrected.volatile.total", "ecc.mode.current")
    (gpu,), _ = parse_health_query(f"00000000:1B:00.0, [N/A], {mode}\n", fields)
    assert gpu.uncorrectable_errors == count
