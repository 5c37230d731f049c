"""The three rules, on findings that are made up for every check in the registry."""

import random
from dataclasses import replace

import pytest

from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core import subjects
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.checks import TOPICS
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.checks.check import About
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.checks.fabric import FabricCheck
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.checks.platform import PlatformCheck
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.checks.run import RunCheck
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.evidence import (
    DEVICE,
    GPU_FATAL,
    JOB,
    READ,
    UNKNOWN,
    UNPROVEN,
    Evidence,
    share_of_limit,
)
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.findings import Finding, LayerFinding
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.gate.cluster import KnownHost
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.gate.dispositions import dispositions
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.gate.gate import rule_on

CHECKS = [check for topic in TOPICS for check in topic]
PORT, OTHER_PORT = "mlx5_0:1", "mlx5_1:1"
PROVEN = Evidence("figure", misses=2, partners=2, was_idle=True)


def name(number):
    return f"gpu{number:03}"


def cluster_of(size, hosts_a_leaf=None, kind="switches"):
    def known(number):
        leaves = {port: f"leaf{number // hosts_a_leaf}-{port}" for port in (PORT, OTHER_PORT)} if hosts_a_leaf else {}
        return KnownHost(**{kind: leaves})

    return {name(number): known(number) for number in range(size)}


def result(number, value=200, evidence=PROVEN, port=PORT, **changes):
    finding = Finding(
        check=FabricCheck.WRITE_BANDWIDTH,
        status="pass" if value and value >= 360 else "fail",
        subject=subjects.port_or_host(name(number), port),
        summary=f"{value} Gb/s.",
        remedy="Check its cable.",
        measured=value,
        limit=360,
        unit="Gb/s",
        evidence=evidence,
    )
    return replace(finding, **changes)


def failures(findings, cluster, **more):
    entries = rule_on([LayerFinding("fabric", each) for each in findings], cluster, **more)
    assert sum(each.finding.status != "fail" for each in entries) == sum(each.status != "fail" for each in findings)
    return [each.finding for each in entries if each.finding.status == "fail"]


def not_ok(findings, cluster, **more):
    found = dispositions(failures(findings, cluster, **more), hosts=cluster, measured=cluster)
    return {int(host[3:]): disposition for host, disposition in found.items() if disposition != "ok"}


@pytest.mark.parametrize("seed", range(10))
def test_no_check_convicts_against_the_three_rules(seed):
    chance, convictions = random.Random(seed), 0
    for check in CHECKS:
        size, hosts_a_leaf = chance.choice([1, 2, 3, 4, 5, 8, 17, 40]), chance.choice([None, 4, 8])
        cluster = cluster_of(size, hosts_a_leaf)
        first, count = chance.randrange(size), chance.choice([1, 1, 2, 3, 5, size])
        failing = range(first, min(size, first + count)) if count < size else range(size)
        figure = Evidence(
            "figure",
            misses=chance.randint(1, 3),
            partners=chance.choice([None, 0, 1, 2]),
            was_idle=chance.random() < 0.8,
        )
        evidence = chance.choice([None, None, DEVICE, READ, GPU_FATAL, JOB, UNKNOWN, UNPROVEN, figure, figure, figure])
        usual, slow = chance.choice([361, 392]), chance.choice([None, 200, 359])
        findings = [result(each, slow if each in failing else usual, evidence, check=check) for each in range(size)]

        faulty = [number for number, found in not_ok(findings, cluster).items() if found == "faulty"]
        convictions += len(faulty)
        grounds = evidence or check.about.evidence
        for number in faulty:
            assert number in failing
            assert grounds.kind in ("gpu_fatal", "device", "read", "figure"), check
            if grounds.kind == "figure":
                assert (grounds.misses > 1, grounds.partners in (None, 2), grounds.was_idle) == (True, True, True)
                assert len(failing) < size
                assert (slow or 0) < 0.97 * usual
            leaf = [each for each in range(size) if hosts_a_leaf and each // hosts_a_leaf == number // hosts_a_leaf]
            for domain in (range(size), leaf) if grounds.kind != "gpu_fatal" else ():
                sharing = len(set(domain) & set(failing))
                assert sharing < 3 or 2 * sharing <= len(domain), check
    assert convictions > 10


def test_a_new_check_convicts_nobody_until_it_hands_in_evidence():
    assert About(means="", remedy="", fault_kind="hardware").evidence == UNPROVEN
    assert not_ok([result(0, evidence=None), result(1, 392)], cluster_of(2)) == {0: "suspect"}


def test_no_failure_goes_round_the_gate():
    with pytest.raises(LookupError, match="gate"):
        dispositions([result(0)], hosts=[name(0)], measured=[])


@pytest.mark.parametrize(
    ("evidence", "disposition", "why"),
    [
        (PROVEN, "faulty", "repeated"),
        (replace(PROVEN, partners=None), "faulty", "repeated"),
        (replace(PROVEN, misses=1), "suspect", "only once"),
        (replace(PROVEN, partners=1), "suspect", "two partners"),
        (replace(PROVEN, controls=[]), "suspect", "No comparable part"),
        (replace(PROVEN, was_idle=False), "untested", "idle"),
        (Evidence("figure"), "untested", "idle"),
        (Evidence("figure", was_idle=True, misses=2), "suspect", "two partners"),
        (Evidence("figure", was_idle=True, partners=2), "suspect", "only once"),
        (DEVICE, "faulty", "device"),
        (READ, "faulty", "read"),
        (GPU_FATAL, "faulty", "GPU"),
        (JOB, "untested", "job"),
        (UNKNOWN, "untested", "do not know"),
        (UNPROVEN, "suspect", "Nothing proves"),
    ],
)
def test_each_failure_says_why_it_did_or_did_not_convict(evidence, disposition, why):
    (failure,) = failures([result(0, evidence=evidence), result(1, 392)], cluster_of(4))
    assert failure.ruling.disposition == disposition
    assert why in failure.ruling.why
    assert not failure.ruling.is_merged
    assert (failure.fault is None) == (evidence is UNKNOWN or why == "idle")


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (subjects.Switch("leaf0", [name(0)]), {}),
        (subjects.Path([name(0), name(1)]), {}),
        (subjects.Group([name(0), name(1)]), {0: "suspect", 1: "suspect"}),
        (subjects.Fleet(), {0: "suspect", 1: "suspect", 2: "suspect"}),
    ],
)
def test_a_failure_that_names_no_host_convicts_none(subject, expected):
    assert not_ok([result(0, evidence=DEVICE, subject=subject)], cluster_of(3)) == expected


def test_the_gravest_of_a_hosts_failures_counts():
    findings = [result(0, evidence=DEVICE), result(0, evidence=UNKNOWN, port=OTHER_PORT)]
    assert not_ok(findings, cluster_of(2)) == not_ok(findings[::-1], cluster_of(2)) == {0: "faulty"}


def test_a_figure_on_a_host_with_job_settings_of_its_own_convicts_nobody():
    cluster = cluster_of(4) | {name(0): KnownHost(has_own_job_settings=True)}
    (failure,) = failures([result(0), result(1, 392)], cluster)
    assert (failure.ruling.disposition, failure.fault) == ("untested", "configuration")
    assert not_ok([result(0, evidence=DEVICE)], cluster) == {0: "faulty"}


@pytest.mark.parametrize(
    "control",
    [
        result(1, 392, check=FabricCheck.GPUDIRECT_BANDWIDTH),
        result(1, 392, limit=180),
        result(1, 392, subject=subjects.Fleet()),
        result(1, 392, measured=None),
        result(1, 200, UNKNOWN),
    ],
)
def test_only_a_like_part_that_passed_is_a_control(control):
    assert not_ok([result(0), control], cluster_of(4))[0] == "suspect"


def test_a_borrowed_partner_is_a_control():
    assert not_ok([result(0)], cluster_of(4), of_partners=[result(1, 392)]) == {0: "faulty"}


@pytest.mark.parametrize(
    ("slow", "others", "expected"),
    [
        (359, [361, 362, 363], "suspect"),
        (352, [361, 362, 363], "suspect"),
        (349, [361, 362, 363], "faulty"),
        (359, [391, 392, 393], "faulty"),
        (345, [362, 375, 381, 392, 398], "suspect"),
        (305, [362, 375, 400, 440, 480], "faulty"),
        (310, [362, 375, 400, 440, 480], "suspect"),
    ],
)
def test_a_figure_must_be_clear_of_the_noise(slow, others, expected):
    findings = [result(number, value) for number, value in enumerate([slow, *others])]
    assert not_ok(findings, cluster_of(8)) == {0: expected}


@pytest.mark.parametrize(
    ("late", "usual", "expected"), [(5.05, 4.95, "suspect"), (5.05, 2, "faulty"), (9, 4.95, "faulty")]
)
def test_the_noise_of_a_figure_that_is_better_when_lower(late, usual, expected):
    findings = [result(0, late, limit=5), result(1, usual, limit=5, status="pass")]
    assert not_ok(findings, cluster_of(4)) == {0: expected}


def test_a_limit_that_cuts_a_fleet_in_two_is_one_finding_and_a_slow_port_still_stands_out():
    values = [200, 349, 351, 353, 356, 358, 360, 362, 364]
    found = failures([result(3 * number, value) for number, value in enumerate(values)], cluster_of(40))
    assert [(each.host, len(each.hosts), each.ruling.disposition) for each in found] == [
        (None, 5, "suspect"),
        (name(0), 0, "faulty"),
    ]
    assert found[0].ruling.is_merged
    assert found[0].measured == 353


@pytest.mark.parametrize(
    ("size", "failing", "convicted"),
    [(1, 1, True), (2, 2, True), (3, 2, True), (3, 3, False), (5, 3, False), (6, 3, True), (7, 4, False)],
)
@pytest.mark.parametrize("port", [PORT, None])
def test_sharing_takes_three_hosts_and_a_majority(size, failing, convicted, port):
    cluster = cluster_of(size, hosts_a_leaf=1)
    found = not_ok([result(number, evidence=READ, port=port) for number in range(failing)], cluster)
    assert found == dict.fromkeys(range(failing), "faulty" if convicted else "suspect")


def test_several_ports_of_two_hosts_are_not_sharing():
    findings = [result(number, evidence=READ, port=port) for number in (0, 1) for port in (PORT, OTHER_PORT)]
    assert not_ok(findings, cluster_of(3)) == {0: "faulty", 1: "faulty"}


def test_sharing_never_excuses_a_gpus_fatal_code():
    findings = [result(number, evidence=None, check=PlatformCheck.XID, port=None) for number in range(4)]
    assert not_ok(findings, cluster_of(4)) == dict.fromkeys(range(4), "faulty")


@pytest.mark.parametrize(
    ("evidence", "value", "hosts"), [(DEVICE, None, "ok"), (PROVEN, 200, "ok"), (PROVEN, None, "untested")]
)
def test_most_ports_of_a_leaf_are_one_finding_and_a_port_elsewhere_is_still_convicted(evidence, value, hosts):
    findings = [*(result(number, value, evidence) for number in (4, 5, 7, 13)), result(0, 392)]
    leaf, port = failures(findings, cluster_of(16, hosts_a_leaf=4))
    assert (leaf.switch, leaf.hosts) == (f"leaf1-{PORT}", [name(4), name(5), name(7)])
    assert (leaf.ruling.disposition, leaf.ruling.is_merged) == (hosts, True)
    assert (port.host, port.ruling.disposition) == (name(13), "faulty")


def test_a_leaf_that_holds_most_of_a_small_cluster_is_still_named():
    (finding,) = failures([result(number, evidence=DEVICE) for number in range(4)], cluster_of(6, hosts_a_leaf=4))
    assert finding.switch == f"leaf0-{PORT}"


def test_an_inferred_leaf_is_a_group_without_a_name():
    cluster = cluster_of(16, hosts_a_leaf=4, kind="inferred_switches")
    (finding,) = failures([result(number, evidence=DEVICE) for number in (4, 5, 7)], cluster)
    assert (finding.switch, finding.ruling.disposition) == (None, "suspect")
    assert "seem to share a switch" in finding.ruling.why


@pytest.mark.parametrize(
    "cluster",
    [cluster_of(16, hosts_a_leaf=4), {name(number): KnownHost(rack=f"rack{number // 4}") for number in range(16)}],
)
def test_most_hosts_of_a_rack_are_one_finding(cluster):
    findings = [result(number, evidence=DEVICE, port=None) for number in (4, 5, 7, 13)]
    assert not_ok(findings, cluster) == {4: "suspect", 5: "suspect", 7: "suspect", 13: "faulty"}


def test_a_dead_rail_is_one_finding_and_hides_no_port_of_another():
    findings = [*(result(number, evidence=READ) for number in range(8)), result(2, evidence=READ, port=OTHER_PORT)]
    rail, port = failures(findings, cluster_of(8, hosts_a_leaf=4))
    assert f"of the rail {PORT}" in rail.ruling.why
    assert (port.device, port.ruling.disposition) == (OTHER_PORT, "faulty")


def test_two_dead_rails_are_one_finding_about_the_cluster():
    findings = [result(number, evidence=READ, port=port) for number in range(8) for port in (PORT, OTHER_PORT)]
    (finding,) = failures(findings, cluster_of(8, hosts_a_leaf=4))
    assert isinstance(finding.subject, subjects.Fleet)


@pytest.mark.parametrize(
    ("failing", "convicted"),
    [
        ((8, 9, 11), []),
        ((8, 9), [8, 9]),
        ((8, 9, 12), [8, 9, 12]),
        ((8, 9, 10, 11, 40), [40]),
        ((8, 9, 10, 20, 30, 40, 50, 60), [8, 9, 10, 20, 30, 40, 50, 60]),
        ((*range(8, 16), *range(20, 64, 3)), list(range(20, 64, 3))),
    ],
)
def test_where_no_switch_is_known_neighbours_that_fail_together_may_share_one(failing, convicted):
    found = not_ok([result(number, evidence=READ) for number in failing], cluster_of(64))
    assert sorted(number for number, disposition in found.items() if disposition == "faulty") == convicted


def test_neighbours_on_different_rails_share_nothing():
    findings = [result(8, evidence=READ), result(9, evidence=READ), result(10, evidence=READ, port=OTHER_PORT)]
    assert set(not_ok(findings, cluster_of(64)).values()) == {"faulty"}


def test_sharing_is_counted_in_the_cluster_and_not_in_the_play():
    findings = [result(number, evidence=READ, port=None) for number in (0, 10, 20)]
    assert set(not_ok(findings, cluster_of(32)).values()) == {"faulty"}


@pytest.mark.parametrize(("check", "expected"), [("write_bandwidth", {}), ("optics", {0: "faulty"})])
def test_what_hosts_outside_the_play_last_failed_counts_towards_sharing(check, expected):
    cluster = cluster_of(16, hosts_a_leaf=4)
    for number in (1, 2):
        cluster[name(number)] = replace(cluster[name(number)], failing=[(check, PORT)])
    assert not_ok([result(0, evidence=DEVICE)], cluster) == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {}),
        ({"status": "warn"}, {0: "faulty"}),
        ({"evidence": UNKNOWN}, {0: "faulty"}),
        ({"check": FabricCheck.LINK_ERRORS}, {0: "faulty"}),
    ],
)
def test_the_same_failure_on_borrowed_partners_counts_towards_sharing(changes, expected):
    partners = [replace(result(number, evidence=DEVICE), **changes) for number in (1, 2)]
    assert not_ok([result(0, evidence=DEVICE)], cluster_of(16, hosts_a_leaf=4), of_partners=partners) == expected


def test_two_settings_of_one_check_keep_a_finding_each_in_the_lowest_layer():
    entries = []
    for number in range(4):
        entries.append(LayerFinding("fabric" if number else "nccl", result(number, evidence=READ, basis="driver")))
        entries.append(LayerFinding("nccl", result(number, evidence=READ, basis="kernel")))
    found = rule_on(entries, cluster_of(4))
    assert [(layer, finding.basis) for layer, finding in found] == [("fabric", "driver"), ("nccl", "kernel")]


def test_a_failure_that_shows_no_fault_leaves_its_host_untested():
    assert not_ok([result(0, evidence=READ, check=RunCheck.BUSY)], cluster_of(2)) == {0: "untested"}


def test_what_did_not_fail_gets_no_ruling_and_no_disposition():
    warning = result(0, evidence=DEVICE, status="warn")
    assert rule_on([LayerFinding("fabric", warning)], cluster_of(2)) == [("fabric", warning)]
    assert dispositions([warning], hosts=[name(0)], measured=[name(0)]) == {name(0): "ok"}


def test_a_fault_of_the_network_makes_no_host_ok_that_was_not_measured():
    found = failures([result(0, subject=subjects.Path([name(0), name(1)]))], cluster_of(2))
    assert dispositions(found, hosts=cluster_of(2), measured=[name(0)]) == {name(0): "ok"}


def test_a_host_that_was_not_measured_takes_its_failures_disposition():
    found = failures([result(0, evidence=UNKNOWN)], cluster_of(2))
    assert dispositions(found, hosts=cluster_of(2), measured=[]) == {name(0): "untested"}


@pytest.mark.parametrize(("values", "named"), [([359], [name(0)]), ([359, 358], [None])])
def test_two_misses_within_the_noise_are_one_finding(values, named):
    findings = [result(5 * number, value) for number, value in enumerate([*values, 361, 362])]
    assert [each.host for each in failures(findings, cluster_of(32))] == named


def test_the_misses_within_the_noise_count_towards_it():
    findings = [result(5 * number, value) for number, value in enumerate([346, 351, 352, 353, 361])]
    assert "faulty" not in not_ok(findings, cluster_of(32)).values()


@pytest.mark.parametrize(("slow", "expected"), [(341, "faulty"), (345, "suspect")])
def test_the_noise_is_five_standard_deviations_wide(slow, expected):
    findings = [result(number, value) for number, value in enumerate([slow, 375, 375, 380, 385, 385])]
    assert not_ok(findings, cluster_of(8)) == {0: expected}


@pytest.mark.parametrize(("slow", "expected"), [(0.96, "faulty"), (0.98, "suspect")])
def test_the_noise_is_a_share_of_the_usual_figure_and_not_of_the_limit(slow, expected):
    evidence = replace(PROVEN, controls=[1.02, 1.02])
    assert not_ok([result(0, 360 * 1.02 * slow - 1, evidence)], cluster_of(8)) == {0: expected}


def test_each_failure_is_held_against_its_own_controls():
    findings = [result(0, 355, replace(PROVEN, controls=[1.1])), result(9, 355, replace(PROVEN, controls=[1.0]))]
    assert not_ok(findings, cluster_of(16)) == {0: "faulty", 9: "suspect"}


@pytest.mark.parametrize("limit", [360, None])
def test_traffic_that_does_not_arrive_is_clear_of_any_noise(limit):
    assert not_ok([result(0, None, limit=limit), result(1, 361, limit=limit)], cluster_of(4)) == {0: "faulty"}


def test_only_a_figure_gains_by_retests():
    assert Evidence("figure").repeated(misses=2, partners=3) == Evidence("figure", misses=2, partners=3)
    assert UNKNOWN.repeated(misses=2, partners=3) == UNKNOWN


def test_a_share_of_the_limit_is_under_one_for_a_miss():
    assert share_of_limit(180, 360) == share_of_limit(10, 5, higher_is_better=False) == 0.5


def test_two_dead_rails_hide_no_port_of_a_third():
    findings = [result(number, evidence=READ, port=port) for number in range(8) for port in (PORT, OTHER_PORT)]
    assert not_ok([*findings, result(3, evidence=READ, port="mlx5_2:1")], cluster_of(8))[3] == "faulty"


def test_a_leaf_is_not_named_for_a_rail_that_fails_beyond_it():
    (finding,) = failures([result(number, evidence=DEVICE) for number in range(5)], cluster_of(6, hosts_a_leaf=4))
    assert finding.switch is None


def test_the_fault_of_a_whole_cluster_is_not_put_down_to_its_rack():
    cluster = {name(number): KnownHost(rack="rack0") for number in range(4)}
    (finding,) = failures([result(number, evidence=READ, port=None) for number in range(4)], cluster)
    assert "of the cluster" in finding.ruling.why


def gpu_failure(number, address="0000:10:00.0"):
    return result(number, evidence=DEVICE, subject=subjects.Gpu(name(number), address))


def test_gpus_are_on_no_rail_and_have_no_neighbours():
    assert set(not_ok(list(map(gpu_failure, (8, 9, 10))), cluster_of(64)).values()) == {"faulty"}
    (finding,) = failures([*map(gpu_failure, range(3)), gpu_failure(3, "0000:20:00.0")], cluster_of(4))
    assert "of the cluster" in finding.ruling.why


def test_a_gpu_that_failed_earlier_counts_towards_its_rack():
    cluster = {name(number): KnownHost(rack=f"rack{number // 4}") for number in range(16)}
    for number in (1, 2):
        cluster[name(number)] = KnownHost(rack="rack0", failing=[("write_bandwidth", "0000:10:00.0")])
    assert not_ok([gpu_failure(0)], cluster) == {0: "suspect"}


@pytest.mark.parametrize(("others", "are_neighbours_convicted"), [(3, False), (6, True)])
def test_chance_explains_three_neighbours_only_among_many_failures(others, are_neighbours_convicted):
    findings = [result(number, evidence=READ) for number in (8, 9, 10, *range(20, 20 + 10 * others, 10))]
    assert (not_ok(findings, cluster_of(256))[9] == "faulty") == are_neighbours_convicted


def test_a_shared_finding_names_its_hosts_and_quotes_a_typical_one():
    findings = [result(number, value, DEVICE, basis=str(value)) for number, value in enumerate([300, 100, 200])]
    (finding,) = failures(findings, cluster_of(3))
    assert finding.summary == (
        "On mlx5_0:1, 3 hosts (gpu000, gpu001, gpu002) fail alike. On gpu002 mlx5_0:1: 200 Gb/s."
    )
    assert finding.remedy.endswith("If gpu002 alone is left: Check its cable.")
    (finding,) = failures([result(number, 5, READ, port=None, remedy=None) for number in range(3)], cluster_of(3))
    assert finding.summary == "3 hosts (gpu000, gpu001, gpu002) fail alike. On gpu001: 5 Gb/s."
    assert "None" not in finding.remedy
