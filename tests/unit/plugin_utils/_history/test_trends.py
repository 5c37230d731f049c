"""What the runs show together."""

import random

import pytest

from tests.history_simulation import PORT, convict, fading, give_driver, own_entry

UNDER_A_LEAF = {(f"gpu0{number}", PORT) for number in range(1, 5)}


def swap_ports(report, one, other):
    ports = [own_entry(report, host)["ports"][PORT] for host in (one, other)]
    ports[0]["guid"], ports[1]["guid"] = ports[1]["guid"], ports[0]["guid"]


def replace_port(report, host):
    own_entry(report, host)["ports"][PORT]["guid"] = "feed:0000:0000:0001"


@pytest.mark.parametrize("seed", range(2))
def test_a_healthy_cluster_raises_no_alarm(nights, seed):
    nights.seed = seed
    assert [nights.run(4).named() for _ in range(10)] == [[]] * 10


@pytest.mark.parametrize("start", [0, 40])
def test_a_fading_port_is_named_a_week_before_it_fails(nights, start):
    nights.share = fading({("gpu03", PORT)}, start=start)
    (finding,) = nights.run(start + 21).warnings()
    assert (finding["check"], finding["host"], finding["device"], finding["limit"]) == ("drift", "gpu03", PORT, 360)
    assert 360 < finding["measured"] < 380
    assert 3 < int(finding["summary"].split()[-2]) < 25


def test_latency_drifts_upwards_and_a_figure_that_improves_is_no_drift(nights):
    nights.share = lambda night, result: (
        1 + 0.03 * night if (result["host"], result["device"]) == ("gpu03", PORT) else 1
    )
    (finding,) = nights.run(25).warnings()
    assert "Its write_latency has gone from 2." in finding["summary"]


def test_the_ports_of_a_fading_switch_are_one_finding(nights):
    nights.share = fading(UNDER_A_LEAF, start=5)
    assert nights.run(28).named() == [("drift", "leaf1-2", None)]


@pytest.mark.parametrize(("change", "named"), [("moved", [("drift", "gpu07", PORT)]), ("replaced", [])])
def test_a_moved_part_keeps_its_past_and_a_new_one_starts_clean(nights, change, named):
    nights.share = fading({("gpu03", PORT)}, start=0)
    nights.run(22)
    if change == "moved":
        nights.share, nights.edit = (
            fading({("gpu07", PORT)}, start=0),
            lambda _, report: swap_ports(report, "gpu03", "gpu07"),
        )
    else:
        nights.edit = lambda _, report: replace_port(report, "gpu03")
    assert nights.run().named() == named


@pytest.mark.parametrize(("before", "after", "share"), [(20, 1, 0.97), (20, 20, 0.97), (1, 1, 0.95), (3, 2, 0.95)])
def test_a_step_of_the_fleet_is_tied_to_its_driver_and_blames_no_part(nights, before, after, share):
    nights.run(before)
    nights.share = lambda _, result: share if result["test"] == "write_bandwidth" else 1
    nights.edit = lambda _, report: give_driver(report, "580.65.06")
    (finding,) = nights.run(after).warnings()
    assert f"Between run {before} (" in finding["summary"]
    assert "in between: driver from 570.86.15 to 580.65.06 on 8 hosts." in finding["summary"]
    ((figure,),) = [step["figures"] for step in nights.review().report["steps"]]
    assert figure["percent"] == pytest.approx(100 * (share - 1), abs=1)


def test_one_bad_night_is_no_step_and_a_recovery_is_no_warning(nights):
    nights.share = lambda night, result: 0.95 if night in (12, *range(20, 23)) and result["unit"] == "Gb/s" else 1
    assert nights.run(14).named() == []
    findings = nights.run(16).review().report["findings"]
    assert [(each["status"], each["summary"][:14]) for each in findings] == [
        ("warn", "Between run 20"),
        ("pass", "Between run 23"),
    ]
    assert "No version or setting changed on the hosts." in findings[0]["summary"]


@pytest.mark.parametrize(("left_out", "partners"), [(["gpu01", "gpu02"], []), ([], ["gpu01", "gpu02"])])
def test_the_test_of_a_repair_is_no_step_of_the_fleet(nights, left_out, partners):
    def alone(_, report):
        report["hosts"] = {"gpu03": report["hosts"]["gpu03"]}
        report["results"] = [
            each | {"value": 0.95 * each["value"]} for each in report["results"] if each["host"] == "gpu03"
        ]
        report["coverage"], report["partners"] = {"plan": {"left_out": left_out}}, partners

    nights.run(10).edit = alone
    assert nights.run(2).named() == []
    assert nights.review().report["comparison"]["runs"] == [9, 10]


@pytest.mark.parametrize(
    ("failing", "words"),
    [
        ([2], None),
        ([2, 3], None),
        ([2, 5], "in 2 runs from 2025-01-03 to 2025-01-06, and passed in between 1 time. It is a088:c203:0003:0002."),
        ([2, 3, 4], "in 3 runs from 2025-01-03 to 2025-01-05, without a pass in between."),
    ],
)
def test_a_part_that_fails_again_is_a_repeat_offender(nights, failing, words):
    nights.edit = lambda night, report: night in failing and convict(report, "gpu03")
    warnings = nights.run(7).warnings()
    assert [words in each["summary"] for each in warnings] == ([True] if words else [])
    assert nights.review().report["hosts"]["gpu03"]["failed_runs"] == [night + 1 for night in failing]


def test_a_suspect_is_no_offender_and_a_switch_or_a_host_can_be_one(nights):
    def edit(night, report):
        if night % 2:
            convict(report, "gpu01", disposition="suspect")
            convict(report, "gpu02", device=f"mlx5_{night // 2}:1")
            convict(report, None, device=None, switch="leaf2-0", hosts=["gpu05"], disposition="ok")

    nights.edit = edit
    assert nights.run(6).named() == [("repeat_offender", "leaf2-0", None), ("repeat_offender", "gpu02", None)]


def test_a_fault_follows_its_part_and_a_new_part_has_not_failed_before(nights):
    nights.edit = lambda _, report: convict(report, "gpu03")
    assert nights.run().remembered.earlier == {}
    nights.run()
    nights.edit = lambda _, report: (swap_ports(report, "gpu03", "gpu07"), convict(report, "gpu07"))
    (earlier,) = nights.run().remembered.earlier.values()
    assert earlier.in_words == "It has failed before, in 2 runs from 2025-01-01 to 2025-01-02 (write_bandwidth)."
    (finding,) = nights.warnings()
    assert finding["host"] == "gpu07"
    assert "It failed as gpu03 mlx5_2:1 too" in finding["summary"]

    nights.edit = lambda _, report: (
        swap_ports(report, "gpu03", "gpu07"),
        replace_port(report, "gpu07"),
        convict(report, "gpu07"),
    )
    assert nights.run().remembered.earlier == {}
    assert nights.named() == []


def test_a_gpu_that_fell_off_the_bus_is_the_one_last_seen_there(nights):
    def lose(night, report):
        if night % 2:
            gpu = own_entry(report, "gpu03")["gpus"].pop(0)
            convict(report, "gpu03", device=gpu["address"], check="xid")

    nights.edit = lose
    (finding,) = nights.run(4).warnings()
    assert "It is 1652920003000." in finding["summary"]


@pytest.mark.parametrize(
    ("key", "value_in", "check"),
    [
        ("symbol_error", lambda night: night, "growing_errors"),
        ("symbol_error", lambda night: 4 * (night > 15), "growing_errors"),
        ("symbol_error", lambda night: random.Random(night).randrange(20, 30), None),
        ("symbol_error", lambda night: 500 * (night == 19), None),
        ("symbol_error", lambda night: night * (night < 18), None),
        ("port_xmit_wait", lambda night: night**4, None),
        ("downs", lambda night: max(0, night - 15), "growing_flaps"),
        ("downs", lambda night: 2 * (night > 15), None),
        ("downs", lambda night: 9 * (night < 15), None),
        ("raw_ber", lambda night: 1e-12 * 2**night, "growing_errors"),
        ("raw_ber", lambda night: 1e-6, None),
    ],
)
def test_errors_and_flaps_are_named_when_they_grow(nights, key, value_in, check):
    def edit(night, report):
        where = "links" if key in ("downs", "raw_ber") else "counter_changes"
        report["hosts"]["gpu03"][where] = {PORT: {key: value_in(night)}}
        report["results"] = []

    nights.edit = edit
    assert nights.run(20).named() == ([(check, "gpu03", PORT)] if check else [])


@pytest.mark.parametrize("names", ["2,4", [2, "2025-01-04"], "2025-01-02T02:00:00+00:00", " 2 , last "])
def test_any_two_runs_are_compared(nights, names):
    nights.noise = nights.night_noise = 0
    nights.run(3)
    nights.share = lambda _, result: 0.5 if (result["host"], result["device"]) == ("gpu05", PORT) else 0.98
    nights.edit = lambda _, report: (
        give_driver(report, "580"),
        convict(report, "gpu05"),
        replace_port(report, "gpu01"),
    )
    comparison = nights.run().review(compared=names).report["comparison"]
    assert comparison["runs"] == [2, 4]
    figure = {"test": "write_bandwidth of 400G ports", "before": 392, "after": 384.16, "unit": "Gb/s", "percent": -2}
    assert comparison["figures"][0] == figure | {"parts": 63}
    assert {(each["host"], each["percent"]) for each in comparison["parts"]} == {("gpu05", -50)}
    assert comparison["dispositions"] == [{"host": "gpu05", "before": "ok", "after": "faulty"}]
    assert (comparison["new_failures"], comparison["former_failures"]) == (["gpu05 mlx5_2:1 write_bandwidth"], [])
    assert [(each["what"], each["after"]) for each in comparison["changes"]] == [("driver", "580")]
    assert [(each["host"], each["after"]) for each in comparison["replaced_parts"]] == [
        ("gpu01", "feed:0000:0000:0001")
    ]


@pytest.mark.parametrize(("names", "words"), [("1,9", "'9', which is no run"), ("1,2,3", "takes two runs"), (7, "'7'")])
def test_a_run_that_does_not_exist_is_refused(nights, names, words):
    report = nights.run(2).review(compared=names).report
    assert report["verdict"] == "fail"
    assert words in report["findings"][0]["summary"]
