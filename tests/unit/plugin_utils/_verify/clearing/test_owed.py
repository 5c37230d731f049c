"""The rules of clearing, on reports that are cut down to one host and what a rule reads."""

import shlex
from pathlib import Path

import pytest

from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.command import (
    Inventory,
    clearing_commands,
    retest_for,
)
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.fault import Fault, joined
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.found import faults_of
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.owed import debts
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.run_view import RunView
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.variables import is_as_strict

PORT, GPU = "mlx5_0:1", "0000:10:00.0"
EVERY_LAYER = ["platform", "gpu_compute", "gpu_peer", "fabric", "nccl", "workload"]
UP = {"trouble": None, "netdev": "rail0", "pcie_gt_s": 32.0, "pcie_width": 16, "rate_gbit_s": 400}


def finding(check, layer="platform", status="fail", **keys):
    blank = dict.fromkeys(("device", "measured", "limit"))
    return {"check": check, "layer": layer, "status": status, "host": "a", "fault_kind": "hardware", **blank, **keys}


def result(test="write_bandwidth", value=390, limit=360, status="pass", **keys):
    usual = {"layer": "fabric", "host": "a", "device": PORT, "context": {}, "higher_is_better": True, "reference": None}
    return {"test": test, "value": value, "limit": limit, "status": status, **usual, **keys}


def run(*records, others="", options=None, covered=None, top=None, **keys):
    """`others` are the names of further hosts that pass. Those in capitals have another model of GPU."""

    def entry(model):
        gpus = [{"address": GPU, "model": model}]
        return {"disposition": "ok", "passed_layers": EVERY_LAYER, "ports": {PORT: UP}, "gpus": gpus}

    findings = [each for each in records if "check" in each]
    hosts = {name: entry("A100" if name.isupper() else "H100") for name in f"a{others}"}
    if any(each["status"] == "fail" and each["host"] for each in findings):
        hosts["a"] |= {"disposition": "faulty", "passed_layers": []}
    hosts["a"] |= keys
    report = {
        "time": "2026-03-01T00:00:00+00:00",
        "hosts": hosts,
        "findings": findings,
        "results": [each for each in records if "check" not in each],
        "options": {"seconds": 4, **(options or {})},
        "coverage": {"layers": dict.fromkeys(EVERY_LAYER, covered or {})},
    }
    return RunView(report | (top or {})).host("a")


def on_port(check, layer="platform", **keys):
    return finding(check, layer, **{"device": PORT, "part": "port", **keys})


def on_gpu(check, layer="platform", **keys):
    return finding(check, layer, **{"device": GPU, "part": "gpu", **keys})


def slow_port(**keys):
    return run(on_port("write_bandwidth", "fabric"), result(value=200, status="fail", context={"tool": "x"}), **keys)


def of_whole(value, status="pass", test="nccl_cluster", **context):
    context = {"collective": "all_reduce", "ranks": 64, **context}
    return result(test, value, 75, status, layer="nccl", host=None, device=None, context=context)


def group_runs(*runs, test="all_reduce"):
    return {"measurements": [{"test": test, "hosts": list(hosts), "value": value} for hosts, value in runs]}


LATENCY = {"test": "write_latency", "higher_is_better": False}
SLOW_ANSWER = run(on_port("write_latency", "fabric"), result(value=9, limit=5, status="fail", **LATENCY))
ERRORS = run(on_port("link_errors", "fabric"), result())
SOAK = {"options": {"soak_seconds": 60}, "covered": {"soak_seconds": 61}}
DIPS = run(on_port("soak", "fabric", measured=100, limit=300), result(), **SOAK)
NARROW = run(on_port("pcie_link", measured=126, limit=504), others="b")
HALF_WIDE = {"ports": {PORT: UP | {"pcie_width": 8}}}
MISCABLED = run(on_port("cabling"), others="b")
FAILED_IN_GROUPS = group_runs(("abcdef", 40), ("abcd", None), ("abc", 90), ("bcd", 40), ("ab", 40))
IN_A_GROUP = run(finding("nccl_cluster", "nccl"), of_whole(40, "fail"), top=FAILED_IN_GROUPS)
ACCEPTANCE = {"covered": {"repeats": 4, "memory_percent": 90}}
BAD_MEMORY = run(on_gpu("memory_test", "gpu_compute"), **ACCEPTANCE)
GOOD_MEMORY = on_gpu("memory_test", "gpu_compute", status="pass")
PAIR = {"layer": "gpu_peer", "device": None}
SLOW_PAIR = run(finding("peer_copy", "gpu_peer"), result("slowest_peer_copy", 9, 300, "fail", **PAIR))
ON_A_GPU = {"layer": "gpu_compute", "device": GPU}
SLOW_WHEN_HOT = run(on_gpu("gpu_speed", "gpu_compute"), result("gpu_speed", **ON_A_GPU), **SOAK)
DARK = run(on_port("optics"))
READ_IN_FABRIC = run(finding("gpu_count", "fabric", measured=0, limit=1), **SOAK)
FELL = run(
    on_port("baseline", "fabric", measured=300, limit=350),
    result(value=300, status="fail"),
    result("gpudirect_bandwidth", value=300),
    result("write_latency", value=9, status="fail"),
)
LOSSY = run(finding("incast", "fabric"))

# The run that convicted, a later one, and the words for what that lacks. None where it clears the fault.
CASES = {
    "mended": (slow_port(), run(result(context={"tool": "y"})), None),
    "a higher limit": (slow_port(), run(result(limit=380), options={"write_min_gbit_s": 380}), None),
    "another port passes": (slow_port(), run(result(device="mlx5_1:1")), "limit of 360"),
    "another test passes": (slow_port(), run(result("gpudirect_bandwidth")), "limit of 360"),
    "no figure": (slow_port(), run(result(value=None)), "limit of 360"),
    "its figure fails": (slow_port(), run(result(status="fail")), "limit of 360"),
    "its switch fails": (
        slow_port(),
        run(result(), finding("write_bandwidth", "fabric", host=None, hosts=["a"])),
        "limit of 360",
    ),
    "another check fails": (slow_port(), run(result(), finding("uplinks", "fabric", host=None, hosts=["a"])), None),
    "its layer did not pass": (slow_port(), run(result(), passed_layers=["platform"]), "limit of 360"),
    "shorter": (slow_port(), run(result(), options={"seconds": 3}), "in runs of 4 s"),
    "longer": (slow_port(), run(result(), options={"seconds": 5}), None),
    "a soak followed the failure": (slow_port(**SOAK), run(result()), None),
    "a soak showed it": (SLOW_WHEN_HOT, run(result("gpu_speed", **ON_A_GPU)), "soak of 60 s"),
    "our limit is lower, and the old one met": (slow_port(), run(result(limit=300)), None),
    "there is no limit, and the old one met": (slow_port(), run(result(limit=None, status="warn")), None),
    "ours is corrected": (slow_port(), run(result(value=350, limit=300), others="bc"), None),
    "among partners": (slow_port(), run(result(value=350, limit=300), top={"partners": ["p", "q"]}), None),
    "among doubted partners": (slow_port(), run(result(value=350, limit=300), top={"partners": ["p", "x"]}), "360"),
    "beside one host": (slow_port(), run(result(value=350, limit=300), others="b"), "360"),
    "beside doubted hosts": (slow_port(), run(result(value=350, limit=300), others="bcx"), "360"),
    "beside other models": (slow_port(), run(result(value=350, limit=300), others="BC"), "360"),
    "no limit among sound hosts": (slow_port(), run(result(value=350, limit=None), others="bc"), "360"),
    "the user's limit is gone": (
        slow_port(options={"write_min_gbit_s": 360}),
        run(result(value=350, limit=300), others="bc"),
        "360",
    ),
    "latency mended": (SLOW_ANSWER, run(result(value=2, limit=5, **LATENCY)), None),
    "latency allowed": (SLOW_ANSWER, run(result(value=2, limit=9, **LATENCY), options={"latency_max_us": 9}), "of 5"),
    "errors gone": (ERRORS, run(result(), on_port("link_flaps", status="warn")), None),
    "an idle port": (ERRORS, run(result(device="mlx5_1:1")), "with load on that part"),
    "a port that is down": (ERRORS, run(result(), ports={PORT: UP | {"trouble": "down"}}), "present and up"),
    "a port that is gone": (ERRORS, run(result(), ports={}), "present and up"),
    "stuck counters": (ERRORS, run(result(), on_port("counters", status="warn")), "without a warning"),
    "unreadable counters": (
        ERRORS,
        run(result(), on_port("counters", "nccl"), passed_layers=EVERY_LAYER),
        "without a warning",
    ),
    "another's stuck counters": (ERRORS, run(result(), on_port("counters", status="warn", device="mlx5_1:1")), None),
    "stuck counters beside a fault of another kind": (DARK, run(on_port("counters", status="warn")), "mlxlink"),
    "a few errors": (ERRORS, run(result(), on_port("link_errors", status="warn")), "without a warning"),
    "a warning with a figure": (ERRORS, run(result(), on_port("link_errors", status="warn", measured=1)), None),
    "soaked": (DIPS, run(result(), **SOAK), None),
    "asked to soak, and not soaked": (DIPS, run(result(), options=SOAK["options"]), "soak of 60 s"),
    "stray dips": (
        DIPS,
        run(result(), finding("soak", status="warn", host=None, hosts=["a"], measured=9), **SOAK),
        "warn",
    ),
    "an interface": (run(on_port("nccl_interface", device="eno1")), run(interface="eno1"), None),
    "a rail's interface": (run(on_port("nccl_interface", device="rail0")), run(), None),
    "a bridge": (run(finding("acs", device="0000:01:00.0")), run(), None),
    "a GPU that is gone": (run(on_gpu("xid")), run(gpus=[{"address": "other", "model": None}]), "present and up"),
    "a log that cannot be read": (run(on_gpu("xid")), run(finding("xid", status="warn")), "without a warning"),
    "a clean log": (run(on_gpu("xid"), others="b"), run(finding("xid", status="skipped")), None),
    "an unread cable": (run(on_port("bit_errors")), run(links={PORT: {"ber": None}}), "mlxlink"),
    "a cable that was read": (run(on_port("bit_errors")), run(links={PORT: {"ber": 0}, "other": {}}), None),
    "no cable was read": (run(finding("bit_errors")), run(), "mlxlink"),
    "every cable was read": (run(finding("bit_errors")), run(links={PORT: {"ber": 0}}), None),
    "light": (DARK, run(links={PORT: {"receive_power": [1]}}), None),
    "copper": (DARK, run(links={PORT: {"ber": 0}}), None),
    "full width, alone": (NARROW, run(), None),
    "wider, alone": (NARROW, run(**HALF_WIDE), "beside a sound host"),
    "wider, beside a sound host": (NARROW, run(others="b", **HALF_WIDE), None),
    "as narrow": (NARROW, run(others="b", ports={PORT: UP | {"pcie_width": 4}}), "limit of 504"),
    "some of its rate": (
        run(on_port("rdma_port_rate", measured=100, limit=800), others="b"),
        run(others="b"),
        "limit of 800",
    ),
    "a surplus is gone": (run(finding("gpu_count", measured=3, limit=2)), run(), None),
    "what was read, and no layer passed": (READ_IN_FABRIC, run(passed_layers=[]), "gpu_count"),
    "a lost GPU needs no company": (run(finding("gpu_count", measured=0, limit=1), others="b"), run(), None),
    "errors on several ports": (
        run(finding("link_errors", "fabric")),
        run(on_port("counters", status="warn")),
        "without a warning",
    ),
    "the old line without a baseline": (FELL, run(result()), "with a baseline that asks for 350"),
    "the old line with one": (FELL, run(result(reference=300)), None),
    "a pair against a corrected limit": (
        SLOW_PAIR,
        run(result("slowest_peer_copy", 290, 280, **PAIR), others="bc"),
        None,
    ),
    "a pair against a lower limit": (
        SLOW_PAIR,
        run(result("slowest_peer_copy", 390, 280, **PAIR), options={"peer_copy_min_gbyte_s": 280}),
        "limit of 300",
    ),
    "one GPU's copies": (
        run(on_gpu("peer_copy", "gpu_peer"), result("peer_copy", 9, 300, "fail", layer="gpu_peer", device=GPU)),
        run(),
        "limit of 300",
    ),
    "errors beside partners": (ERRORS, run(result(), top={"partners": ["p"]}), None),
    "a short run of the GPUs": (BAD_MEMORY, run(GOOD_MEMORY, options={"seconds": 1}, **ACCEPTANCE), None),
    "a port on a host with fewer GPUs": (slow_port(), run(result(), gpus=[]), None),
    "a comparison alone": (MISCABLED, run(others="x"), "beside a sound host"),
    "a comparison": (MISCABLED, run(others="b"), None),
    "it had no company then": (run(on_port("cabling")), run(), None),
    "what was read, under another layer": (READ_IN_FABRIC, run(passed_layers=["platform"]), None),
    "a large enough group": (IN_A_GROUP, run(of_whole(90, ranks=32), top=group_runs(("abcd", 90))), None),
    "a small group": (IN_A_GROUP, run(of_whole(90), top=group_runs(("abc", 90), ("abcde", 80))), "group of 4"),
    "a group without it": (IN_A_GROUP, run(of_whole(90), top=group_runs(("bcde", 90))), "group of 4"),
    "another cluster's group": (IN_A_GROUP, run(of_whole(90, cluster="west"), top=group_runs(("abcd", 90))), "of 4"),
    "another collective": (
        IN_A_GROUP,
        run(of_whole(90, collective="alltoall"), top=group_runs(("abcd", 90), test="alltoall")),
        "collective all_reduce",
    ),
    "both collectives": (
        IN_A_GROUP,
        run(of_whole(9, collective="x"), of_whole(90), top=group_runs(("abcd", 90))),
        None,
    ),
    "a smaller workload": (
        run(finding("workload", "nccl"), of_whole(9, "fail", "workload")),
        run(of_whole(90, test="workload", ranks=8)),
        "with 64 ranks",
    ),
    "smaller messages": (
        run(finding("nccl_ports", "nccl"), of_whole(90, size_bytes=2**30), result(context={"size_bytes": 2**40})),
        run(of_whole(90, size_bytes=2**20)),
        "size of 1 GiB",
    ),
    "memory filled": (BAD_MEMORY, run(GOOD_MEMORY, **ACCEPTANCE), None),
    "memory not filled": (BAD_MEMORY, run(GOOD_MEMORY, covered={"repeats": 4}), "90 % of its memory"),
    "memory not tested": (BAD_MEMORY, run(GOOD_MEMORY | {"status": "skipped"}, **ACCEPTANCE), "memory_test"),
    "another GPU's memory": (BAD_MEMORY, run(GOOD_MEMORY | {"device": "other"}, **ACCEPTANCE), "memory_test"),
    "a pair mended": (SLOW_PAIR, run(result("slowest_peer_copy", **PAIR)), None),
    "one of the pair is gone": (SLOW_PAIR, run(result("slowest_peer_copy", **PAIR), gpus=[]), "with 1 GPUs"),
    "a GPU of the failing host is gone": (run(finding("peer_access", "gpu_peer")), run(gpus=[]), "with 1 GPUs"),
    "a shared fabric": (LOSSY, run(top={"partners": ["p"]}), "not shared"),
    "partners on our own fabric": (LOSSY, run(top={"partners": ["p"]}, options={"shared_fabric": False}), None),
    "another user": (run(finding("memlock"), options={"user": "ann"}), run(), "fabric_verify_user at ann"),
    "a check that no longer exists": (run(finding("old", "fabric", device="gone", part="port")), run(), None),
    "and its layer": (run(finding("old", "fabric")), run(passed_layers=["platform"]), "old"),
}


@pytest.mark.parametrize(("convicting", "later", "lacking"), CASES.values(), ids=CASES)
def test_what_clears_a_fault(convicting, later, lacking):
    (fault,) = faults_of(convicting)
    owed = [debt.in_words for debt in debts([fault], later, doubted={"a", "x"})]
    assert [lacking in words for words in owed] == [True] if lacking else owed == []


def test_only_a_finding_that_convicts_is_a_fault():
    findings = [
        finding("acs", disposition="faulty"),
        finding("write_bandwidth", disposition="suspect"),
        finding("busy", fault_kind=None),
        finding("uplinks", host=None, hosts=["a"]),
    ]
    assert [fault.check for fault in faults_of(run(*findings))] == ["acs"]
    assert faults_of(run(*findings, disposition="suspect")) == []


def test_only_a_comparison_asks_for_company():
    faults = faults_of(run(finding("acs"), finding("gpu_count", measured=0, limit=1), finding("cabling"), others="bc"))
    assert [fault.conditions for fault in faults] == [{}, {}, {"sound_hosts": 1}]


def test_a_finding_about_a_host_stands_for_each_of_its_failing_parts():
    results = [result(device=device, status=status) for device, status in zip("pqr", ("fail", "pass", "fail"))]
    assert [fault.device for fault in faults_of(run(finding("write_bandwidth"), *results))] == ["p", "r"]
    assert [fault.device for fault in faults_of(run(finding("write_bandwidth", device="r"), *results))] == ["r"]


def test_a_hosts_own_variables_come_before_its_clusters_and_those_before_the_first_clusters():
    clusters = {"clusters": {"west": {"options": {"gpu_count": 4, "mtu": 9000}}}}
    host = run(top=clusters, cluster="west", options={"gpu_count": 8, "mtu": 1500})
    host.entry["options"] = {"gpu_count": 2}
    assert host.options == {"gpu_count": 2, "mtu": 9000}


def test_a_fault_that_is_found_again_is_never_made_easier():
    hard = Fault(layer="nccl", check="nccl_node", limit=300, conditions={"ranks": 8}, variables={"nvlink_count": 18})
    easy = Fault(layer="nccl", check="nccl_node", limit=100, conditions={"ranks": 4, "size_bytes": 9})
    for faults in ([hard, easy], [easy, hard]):
        (both,) = joined(faults)
        assert (both.limit, both.variables, both.conditions) == (300, hard.variables, {"ranks": 8, "size_bytes": 9})
    assert len(joined([hard, Fault(layer="nccl", check="nccl_node", conditions={"collective": "alltoall"})])) == 2


@pytest.mark.parametrize(
    ("name", "earlier", "stricter", "laxer"),
    [
        ("write_min_gbit_s", 360, 380, 300),
        ("gpu_count", 8, 16, None),
        ("latency_max_us", 5, 4, 6),
        ("mtu", 4200, 4200, 9000),
        ("driver_version", "570.9", "570.10", "~550.2"),
        ("user", "ann", "ann", "bob"),
        ("nccl_min_gbyte_s", {"all_reduce": 9}, {"all_reduce": 10, "alltoall": 1}, {"alltoall": 99}),
    ],
)
def test_which_way_a_variable_is_stricter(name, earlier, stricter, laxer):
    assert is_as_strict(name, stricter, earlier=earlier)
    assert not is_as_strict(name, laxer, earlier=earlier)


def fault(layer, variables=None, check="nccl_node", **conditions):
    return Fault(layer=layer, check=check, conditions=conditions, variables=variables or {})


@pytest.mark.parametrize(
    ("faults", "options", "lenders", "words"),
    [
        ([fault("platform")], {}, 5, "--limit a,b layers=platform"),
        ([fault("platform", sound_hosts=1)], {}, 1, "--limit a,b layers=platform partners=rack1"),
        ([fault("fabric", seconds=4)], {"seconds": 4}, 0, "layers=fabric"),
        ([fault("fabric", seconds=4)], {"seconds": 2}, 0, "layers=fabric seconds=4 timeout_seconds=34"),
        (
            [fault("fabric", seconds=60, saturated=1)],
            {},
            0,
            "layers=fabric seconds=60 timeout_seconds=90 shared_fabric=false",
        ),
        ([fault("nccl", hosts=4, size_bytes=2**33)], {}, 9, "--limit a,b layers=nccl partners=rack1"),
        ([fault("nccl", hosts=5, size_bytes=2**34)], {}, 9, "layers=nccl nccl_last_bytes=17179869184"),
        ([fault("nccl", hosts=3, size_bytes=9)], {"nccl_last_bytes": 1}, 1, "layers=nccl nccl_last_bytes=9"),
        ([fault("fabric", size_bytes=9)], {"nccl_last_bytes": 1}, 0, "layers=fabric"),
        ([fault("nccl", collective="alltoall")], {}, 0, "layers=nccl nccl_collectives=alltoall"),
        ([fault("workload", check="workload")], {}, 9, "layers=workload"),
        ([fault("gpu_compute", speed_seconds=20, repeats=2)], {}, 0, "--limit a,b layers=gpu_compute"),
        (
            [fault("gpu_compute", speed_seconds=20)],
            {"profile": "quick"},
            0,
            "--limit a,b layers=gpu_compute profile=standard",
        ),
        (
            [fault("gpu_compute", dcgm_level=3)],
            {},
            0,
            "--limit a,b layers=gpu_compute profile=acceptance soak_seconds=1",
        ),
        (
            [fault("gpu_compute", memory_percent=90, soak_seconds=60)],
            {},
            0,
            "--limit a,b layers=gpu_compute profile=acceptance soak_seconds=60",
        ),
        (
            [fault("platform", {"gpu_count": count, "gone": 1}) for count in (4, 8, 2)],
            {},
            0,
            "--limit a,b layers=platform gpu_count=8",
        ),
        (
            [fault("platform", {"nccl_version": "~2.2", "baseline": "my $(files)"})],
            {},
            0,
            '--limit a,b layers=platform {"nccl_version": 2.2} {"baseline": "my $(files)"}',
        ),
    ],
)
def test_the_command_repeats_the_conditions(faults, options, lenders, words):
    retest = retest_for(faults, options=options, pattern="rack1", lenders=lenders)
    inventory = Inventory(hosts=(), sources=["my hosts.ini"], pattern="rack1")
    ((command, hosts),) = clearing_commands(
        {"b": retest, "a": retest}, inventory=inventory, directory=Path("/r")
    ).items()
    typed = [word.replace("fabric_verify_", "") for word in shlex.split(command) if word != "-e"]
    assert sorted(hosts) == ["a", "b"]
    assert typed[:3] == ["ansible-playbook", "-i", "my hosts.ini"]
    assert Path(typed[3]).is_file()
    assert " ".join(typed[4:]) == f"{words} gpufabric_report_dir=/r gpufabric_hosts=rack1"
