"""A host returns when its fault is mended, and no sooner. Each test goes through verify.json, fleet.json and a hold."""

import random

import pytest

from tests.site_simulation import CHECKS, FAULTS, Site, commands_in

PARTNERS = {"partners": "gpu_nodes"}
# What an operator might run instead of the test that a host failed.
OTHER_RUNS = [
    {},
    {"layers": "platform"},
    {"layers": "fabric", "write_min_gbit_s": 100},
    {"layers": "platform,fabric", "rate_gbit_s": 200},
    {"layers": "platform,gpu_peer", "nvlink_count": 16},
    {"layers": "fabric", "soak_seconds": 30},
    {"layers": "fabric", "baseline": True, "baseline_drop_percent": 30},
    {"layers": "gpudirect", "gpudirect_min_gbit_s": 50},
    {"layers": "nccl", "nccl_last_bytes": "16M"},
    {"layers": "nccl", "nccl_min_gbyte_s": 1, "nccl_node_min_gbyte_s": 1},
]


def drained_for(directory, fault, hosts=("gpu03",)):
    site = Site(directory, size=7, planted={(host, fault) for host in hosts})
    if "baseline" in FAULTS[fault]:
        site.take_baseline()
    site.verify(**FAULTS[fault])
    site.printed = site.drain()
    assert site.slurm.drained == site.faulty == set(hosts)
    return site


@pytest.mark.parametrize("fault", FAULTS)
def test_the_printed_command_returns_a_host_once_it_is_mended(tmp_path, fault):
    site = drained_for(tmp_path, fault)
    assert CHECKS[fault] in site.printed
    (command,) = commands_in(site.printed)
    assert " --limit gpu03 " in command
    assert commands_in(site.type_in(command)) == [command]
    site.drain()
    assert site.slurm.drained == site.faulty == {"gpu03"}

    site.planted.clear()
    assert site.type_in(command) == ""
    assert "Returned gpu03" in site.drain()
    assert site.slurm.drained == site.faulty == set()
    assert site.listed("good") == ["gpu03"]


@pytest.mark.parametrize("keeps_fleet_json", [True, False])
@pytest.mark.parametrize(
    ("fault", "limit", "variables", "owed"),
    [
        ("dips in a soak", None, {"layers": "fabric"}, "mlx5_0:1 soak in a soak of 400 s"),
        ("dips in a soak", None, {"layers": "fabric", "soak_seconds": 30}, "in a soak of 400 s"),
        ("under its baseline", None, {"layers": "fabric"}, "mlx5_0:1 baseline with a baseline that asks for 380.24"),
        ("under its baseline", None, OTHER_RUNS[6], "with a baseline that asks for 380.24"),
        ("slow in groups", ["gpu02", "gpu03"], {"layers": "nccl"}, "in a group of 3 hosts"),
        ("slow port", None, {"layers": "fabric", "write_min_gbit_s": 100}, "write_bandwidth against a limit of 360"),
        ("slow port", None, {"layers": "fabric", "rate_gbit_s": 200}, "against a limit of 360"),
        ("slow port", None, {"layers": "platform"}, "against a limit of 360"),
        ("under the site's limit", None, {"layers": "fabric"}, "against a limit of 380"),
        ("slow collectives", ["gpu02", "gpu03"], {"layers": "nccl", "nccl_last_bytes": "8M"}, "at a size of 8 GiB"),
        ("old driver", None, {"layers": "platform"}, "with fabric_verify_driver_version at 570"),
        ("lost GPU", ["gpu03"], {"layers": "platform", "gpu_count": 2}, "gpu_count against a limit of 3"),
        ("lost NVLinks", ["gpu03"], {"layers": "gpu_peer"}, "nvlink against a limit of 18"),
    ],
)
def test_an_easier_run_passes_and_the_host_stays_out(tmp_path, fault, limit, variables, owed, keeps_fleet_json):
    site = drained_for(tmp_path, fault)
    if not keeps_fleet_json:
        (tmp_path / "fleet.json").unlink()
    said = site.verify(limit, **variables)
    assert site.stored("verify.json")["hosts"]["gpu03"]["disposition"] == "ok"
    if keeps_fleet_json:
        assert owed in " ".join(said.split())
        assert site.faulty == {"gpu03"}
        assert "gpu03" not in site.listed("good")
        assert site.listed("unverified") == ["gpu03"]

    printed = site.drain()
    assert site.slurm.drained == {"gpu03"}
    assert "gpu03 stays drained: this run did not repeat what it failed. It has yet to pass" in printed
    assert owed in printed


@pytest.mark.parametrize("fault", ["lost GPU", "half rate"])
@pytest.mark.parametrize("hosts", [["gpu03"], ["gpu03", "gpu05"]])
def test_hosts_that_are_wrong_alike_do_not_pass_by_each_other(tmp_path, fault, hosts):
    site = drained_for(tmp_path, fault, hosts)
    site.verify(hosts, layers="platform")
    assert site.listed("faulty") == hosts
    site.drain()
    assert site.slurm.drained == site.faulty == set(hosts)

    # A pipeline may begin each run with an empty folder.
    (tmp_path / "fleet.json").unlink()
    site.verify(hosts, layers="platform")
    site.drain()
    assert site.slurm.drained == set(hosts)

    site.planted.clear()
    site.verify(hosts, layers="platform")
    site.drain()
    assert site.slurm.drained == set()


def test_the_command_overrides_a_lower_limit_that_the_inventory_has_since(tmp_path):
    site = drained_for(tmp_path, "slow port")
    site.planted.clear()
    (command,) = commands_in(site.verify(layers="fabric", write_min_gbit_s=100))
    assert site.faulty == {"gpu03"}
    assert " -e fabric_verify_write_min_gbit_s= " in command


def test_a_fault_that_nobody_drained_for_keeps_a_host_out_too(tmp_path):
    site = drained_for(tmp_path, "xid")
    site.planted = {("gpu03", "dips in a soak")}
    site.verify(**FAULTS["dips in a soak"])
    site.verify(layers="platform")
    assert "Updated the reason of gpu03: gpufabric: mlx5_0:1 soak (failed fabric at" in site.drain()


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(6, 100))])
def test_no_sequence_of_runs_returns_a_fault_and_the_printed_commands_return_all_once_mended(tmp_path, seed):
    chance, site = random.Random(seed), Site(tmp_path, size=8)
    site.take_baseline()
    victims = chance.sample(site.names, 2)
    # The planted faults for which a host was drained.
    known = set()

    def drain():
        printed = site.drain()
        assert not site.errors
        assert {host for host, _ in known} <= site.slurm.drained <= set(victims)
        return printed

    for _ in range(2):
        fault, hosts = chance.choice(list(FAULTS)), chance.sample(victims, chance.choice([1, 2]))
        site.planted |= {(host, fault) for host in hosts}
        site.verify(**FAULTS[fault])
        # An earlier fault may hide it.
        for host in hosts:
            if any(each["check"] == CHECKS[fault] for each in site.stored()["hosts"][host]["faults"]):
                known.add((host, fault))
        drain()
        for _ in range(4):
            if chance.random() < 0.2:
                (tmp_path / "fleet.json").unlink()
            if site.planted and chance.random() < 0.2:
                site.planted.remove(chance.choice(sorted(site.planted)))
                known &= site.planted
            limit = chance.choice([None, victims, victims[:1], victims[1:]])
            site.verify(limit, **chance.choice(OTHER_RUNS), **chance.choice([{}, PARTNERS]))
            drain()

    site.verify(layers="platform")
    printed = drain()
    site.planted.clear()
    known.clear()
    for command in commands_in(printed):
        site.type_in(command)
        drain()
    assert site.slurm.drained == site.faulty == set()
