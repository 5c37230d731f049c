import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.ranks import Communicator, RasRank, RasReport
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.flight_recorder import parse_dump
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.gate.cluster import KnownHost
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.inspection import inspection_lines
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.page.job_page import job_page
from tests.dumps import dump, entry
from tests.live_job import IDLE, POLLING, WORKING, LiveJob, gpu_address


@pytest.fixture
def job():
    return LiveJob()


def having(status, report):
    return [(each["check"], each["host"], each.get("ranks")) for each in report["findings"] if each["status"] == status]


def not_ok(report):
    return {name: entry["disposition"] for name, entry in report["hosts"].items() if entry["disposition"] != "ok"}


def test_a_healthy_job_passes_and_says_what_was_looked_at(job):
    job.communicators[0] |= {1: 97, 6: 104}
    job.throttles = dict.fromkeys(job.ranks, ("sw_power_cap",))
    report = job.inspect()
    assert (report["verdict"], report["state"], having("warn", report), not_ok(report)) == ("pass", "well", [], {})
    assert "2 reports of NCCL's RAS, 0 flight-recorder dumps, the settings of 8 ranks, 8 ports" in report["answer"]
    assert job.asked == ["gpu1", "gpu1"]


def test_the_answer_joins_the_rank_its_gpu_its_port_its_switch_and_what_differs(job, tmp_path):
    job.hang().communicators += [{0: 9, 2: 8}, {2: 5, 5: 4}]
    job.counters = {5: {"symbol_error": 6000}}
    report = job.inspect()
    assert report["state"] == "hung"
    assert having("fail", report) == [("rank_behind", "gpu3", [5]), ("link_errors", "gpu3", None)]
    assert "Rank 5 (process 5005 on GPU 1 of gpu3) is behind" in report["answer"]
    assert "port is mlx5_1:1 on leaf1 port 3. What is different there: gpu3 mlx5_1:1: Physical" in report["answer"]
    assert report["waits_for"][0]["ports"] == [{"name": "mlx5_1:1", "switch": "leaf1", "switch_port": "3"}]
    assert inspection_lines(report, tmp_path)[-1].startswith("Next: On gpu3 mlx5_1:1: Clean or replace its cable")
    assert not_ok(report) == {"gpu3": "faulty"}


def test_a_rank_that_is_behind_is_only_a_lead(job):
    job.hang().communicators[0][5] = 99
    report = job.inspect()
    assert not_ok(report) == {"gpu3": "suspect"}
    assert "Nothing else differs on gpu3" in report["answer"]


@pytest.mark.parametrize("has_ras", [True, False])
@pytest.mark.parametrize(("state", "words"), [("stopped", "is stopped"), ("ended", "has ended")])
def test_a_halted_rank_is_named_with_or_without_ras(job, has_ras, state, words):
    job.hang().states, job.has_ras = {5: state}, has_ras
    report = job.inspect()
    assert having("fail", report) == [("rank_stopped", "gpu3", [5])]
    assert words in report["answer"]


def test_a_rank_that_is_silent_behind_stopped_ones_is_spared(job):
    job.hang().states = {2: "stopped", 3: "silent", 4: "stopped"}
    assert having("fail", job.inspect()) == [("rank_stopped", "gpu2", [2]), ("rank_stopped", "gpu3", [4])]


def test_another_host_is_asked_when_the_first_does_not_answer(job):
    job.hang().states = {0: "silent", 1: "silent"}
    assert having("fail", job.inspect()) == [("rank_stopped", "gpu1", [0, 1])]


def test_in_text_a_dead_process_counts_only_if_a_communicator_misses_it(job):
    dead = Communicator("", None, [RasRank("10.244.2.5", 9, "dead")])
    job.ras_in_text = RasReport([dead])
    assert job.inspect()["state"] == "well"
    job.ras_in_text = RasReport([dead, Communicator("27a0", None, [RasRank("10.244.2.5", 9, "absent", 5)])])
    assert having("fail", job.inspect()) == [("rank_stopped", "gpu3", None)]


def test_a_host_that_is_down_is_named_by_its_address_and_never_passes(job):
    job.hang().unreachable = {"gpu2"}
    report = job.inspect()
    assert having("fail", report) == [("rank_stopped", "10.244.1.5", [2, 3]), ("task", "gpu2", None)]
    assert report["hosts"]["gpu2"]["disposition"] == "untested"


@pytest.mark.parametrize(
    ("work", "state", "verdict"),
    [
        (POLLING, "hung", "fail"),
        (IDLE, "idle", "fail"),
        # CUDA graphs on NVLink leave no count and no traffic.
        (WORKING, "well", "pass"),
        ({"use_percent": 40, "power_w": 200}, "well", "pass"),
        ({}, "unknown", "pass"),
    ],
)
def test_equal_counts_that_stand_still_are_judged_by_the_gpus(job, work, state, verdict):
    report = job.hang(work).inspect()
    assert (report["state"], report["verdict"]) == (state, verdict)
    assert {"faulty", "suspect"}.isdisjoint(not_ok(report).values())


def test_sends_and_receives_show_in_the_traffic(job):
    job.hang().gbit_s = 10
    assert job.inspect()["state"] == "well"


def test_ranks_that_wait_for_each_other_blame_the_program(job):
    job.hang().communicators += [{0: 2, 3: 1}, {0: 1, 3: 2}]
    assert having("fail", job.inspect()) == [("unequal_collectives", None, [0, 3])]


def test_dumps_find_a_stalled_gpu_but_not_in_a_job_that_went_on(job):
    for rank in job.ranks:
        entries = [entry("0", 7), entry("0", 8)] if rank == 6 else [entry("0", 8)]
        job.dumps.append(parse_dump(str(rank), dump(entries, groups={"0": list(job.ranks)})))
    assert job.inspect()["state"] == "well"
    assert having("fail", job.hang().inspect()) == [("rank_behind", "gpu4", [6])]


@pytest.mark.parametrize(
    ("change", "check", "disposition"),
    [
        ({"throttles": {5: ["hw_thermal_slowdown"]}}, "gpu_slowdown", "faulty"),
        ({"throttles": {5: ["sw_thermal_slowdown"]}}, "gpu_slowdown", "suspect"),
        ({"gpus": {5: {"slowed_seconds": 8}}}, "gpu_slowdown", "suspect"),
        ({"gpus": {5: {"clock_mhz": 600}}}, "gpu_clock", "suspect"),
    ],
)
def test_a_slow_gpu_is_named_with_its_rank(job, change, check, disposition):
    vars(job).update(change)
    report = job.inspect()
    assert (report["state"], having("fail", report)) == ("slow", [(check, "gpu3", [5])])
    assert report["findings"][0]["device"] == gpu_address(1)
    assert not_ok(report) == {"gpu3": disposition}


def test_a_few_errors_and_a_congested_port_only_warn(job):
    job.counters = {1: {"symbol_error": 2}, 4: {"port_xmit_wait": 9_000_000}, 7: {"packet_seq_err": 40}}
    report = job.inspect()
    assert report["verdict"] == "pass"
    assert {each[:2] for each in having("warn", report)} == {
        ("link_errors", "gpu1"),
        ("port_congestion", "gpu3"),
        ("packet_loss", "gpu4"),
    }


def test_a_port_that_is_down_counts_only_if_the_plan_has_it(job):
    job.port_states = {3: "DOWN"}
    assert having("fail", job.inspect()) == [("rdma_port", "gpu2", None)]
    job.plan = {}
    assert job.inspect()["verdict"] == "pass"


def test_what_most_hosts_share_convicts_none_and_is_counted_in_the_known_cluster(job):
    job.throttles = dict.fromkeys((0, 2, 4), ("hw_thermal_slowdown",))
    assert "faulty" not in not_ok(job.inspect()).values()
    job.counters, job.throttles = {rank: {"symbol_error": 6000} for rank in (1, 3, 5)}, {}
    (failure,) = [each for each in job.inspect()["findings"] if each["status"] == "fail"]
    assert failure["switch"] == "leaf1"
    known = {f"gpu{number}": KnownHost(switches={"mlx5_1:1": "leaf1"}) for number in range(1, 33)}
    assert not_ok(job.inspect(known)) == dict.fromkeys(("gpu1", "gpu2", "gpu3"), "faulty")


def test_a_new_kernel_message_is_told(job):
    job.kernel_lines = {"gpu2": ["[91.2] mlx5_core 0000:1a:00.0: poll_health:825: device's health compromised"]}
    assert having("warn", job.inspect()) == [("adapter_fault", "gpu2", None)]


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"NCCL_IB_DISABLE": "1"}, "fail"),
        ({"NCCL_NET": "Socket"}, "fail"),
        ({"NCCL_IB_HCA": "mlx4"}, "fail"),
        ({"NCCL_PROTO": "LL"}, "fail"),
        ({"NCCL_IB_HCA": "mlx5_0"}, "warn"),
        ({"NCCL_SOCKET_IFNAME": "docker0"}, "warn"),
        ({"NCCL_IB_TIMEOUT": "22"}, "warn"),
    ],
)
def test_a_ranks_own_setting_is_named_and_convicts_no_host(job, settings, status):
    job.settings = {5: settings}
    report = job.inspect()
    assert having("fail", report) + having("warn", report) == [("rank_settings", "gpu3", [5])]
    assert report["findings"][0]["status"] == status
    assert "=".join(*settings.items()) in report["findings"][0]["summary"]
    assert "faulty" not in not_ok(report).values()


@pytest.mark.parametrize(
    "settings",
    [{"NCCL_IB_DISABLE": "0"}, {"NCCL_IB_HCA": "mlx5"}, {"NCCL_SOCKET_IFNAME": "^lo,docker"}, {"NCCL_DEBUG": "INFO"}],
)
def test_other_words_for_the_same_thing_are_no_finding(job, settings):
    job.settings = {5: settings}
    report = job.inspect()
    assert having("fail", report) + having("warn", report) == []


def test_a_whole_job_without_rdma_fails_unless_the_plan_says_so(job):
    job.settings = {rank: {"NCCL_IB_DISABLE": "1"} for rank in job.ranks}
    assert having("fail", job.inspect()) == [("rank_settings", None, list(job.ranks))]
    job.plan = {"NCCL_IB_DISABLE": "1"}
    assert job.inspect()["verdict"] == "pass"


def test_two_jobs_are_each_asked_and_not_compared(job):
    job.communicators = [dict.fromkeys(range(6), 100), {6: 7, 7: 7}]
    job.settings = {rank: {"NCCL_PROTO": "LL"} for rank in (6, 7)}
    report = job.inspect()
    assert (report["verdict"], report["coverage"]["communicators"]) == ("pass", 2)


@pytest.mark.parametrize("marks", [("a", "b", "b", "c"), (None,) * 4])
def test_jobs_are_told_apart_without_ras(job, marks):
    job.has_ras = False
    numbers = (0, 1, 0, 1, 2, 3, 0, 1) if marks[0] else (0, 1) * 4
    job.processes = {rank: {"rank": numbers[rank], "job_mark": marks[rank // 2]} for rank in job.ranks}
    job.settings = {rank: {"NCCL_PROTO": "LL", "NCCL_IB_DISABLE": "1"} for rank in (6, 7)}
    assert having("fail", job.inspect()) == []
    job.settings[3] = {"NCCL_ALGO": "Ring"}
    assert [each[:2] for each in having("fail", job.inspect())] == [("rank_settings", "gpu2")]


def test_one_job_whose_variables_differ_by_host_is_still_compared(job):
    job.has_ras, job.processes = False, {rank: {"job_mark": f"of host {rank // 2}"} for rank in job.ranks}
    job.settings = {rank: {"NCCL_PROTO": "LL"} for rank in (6, 7)}
    assert having("fail", job.inspect()) == [("rank_settings", "gpu4", [6, 7])]


def test_processes_that_nothing_ties_together_may_differ(job):
    job.has_ras, job.processes = False, {rank: {"rank": None} for rank in job.ranks}
    job.settings = {rank: {"NCCL_PROTO": "LL"} for rank in (6, 7)}
    report = job.inspect()
    assert (report["verdict"], having("warn", report)[0]) == ("pass", ("rank_settings", "gpu4", None))


def test_a_job_that_moves_does_not_hide_one_that_hangs(job):
    job.communicators, job.still = [dict.fromkeys(range(4), 100), dict.fromkeys(range(4, 8), 7)], {4, 5, 6, 7}
    job.gpus = dict.fromkeys(job.still, POLLING)
    report = job.inspect()
    assert (report["state"], report["verdict"]) == ("hung", "fail")
    assert "the job on gpu3, gpu4 launched no collective" in report["answer"]
    job.gpus = dict.fromkeys(job.still, IDLE)
    assert job.inspect()["state"] == "well"


def test_a_job_that_moves_does_not_hide_a_stopped_rank_of_another_without_ras(job):
    job.processes = {rank: {"rank": rank % 4, "job_mark": str(rank // 4)} for rank in job.ranks}
    job.has_ras, job.still, job.states = False, {4, 5, 6, 7}, {5: "stopped"}
    assert having("fail", job.inspect()) == [("rank_stopped", "gpu3", [1])]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"processes": {5: {"file_bytes": 6 * 10**9}}}, "reads or writes files at 300 MB/s"),
        ({"processes": {5: {"page_faults": 400_000}}}, "works through memory"),
        ({"gpus": {5: WORKING}}, "works its GPU"),
    ],
)
def test_a_rank_that_works_alone_is_not_hung(job, change, words):
    job.hang().communicators[0][5] = 99
    vars(job).update(change)
    report = job.inspect()
    assert (report["state"], report["verdict"], not_ok(report)) == ("unknown", "pass", {})
    assert having("warn", report) == [("rank_behind", "gpu3", [5])]
    assert words in report["answer"]
    assert "Look again" in report["next_step"]

    job.communicators[0][2] = 99
    report = job.inspect()
    assert (report["state"], having("fail", report)) == ("hung", [("rank_behind", "gpu2", [2])])


@pytest.mark.parametrize("work", [POLLING, IDLE])
def test_a_job_that_saves_with_no_rank_behind_is_neither_hung_nor_idle(job, work):
    job.hang(work).processes = {0: {"file_bytes": 6 * 10**9}}
    report = job.inspect()
    assert (report["state"], report["verdict"]) == ("unknown", "pass")
    assert "process 5000 on gpu1 reads or writes files" in report["answer"]


def test_a_job_that_ends_meanwhile_is_said_to(job):
    job.states = dict.fromkeys(job.ranks, "ended")
    report = job.inspect()
    assert (report["state"], having("fail", report)) == ("absent", [("job_found", None, None)])


def test_text_from_a_node_stays_text(job, tmp_path):
    job.settings = {5: {"NCCL_PROTO": "<script>alert(1)</script>\x1b[2J"}}
    report = job.inspect()
    page = "".join(job_page(report))
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "\x1b" not in "".join(inspection_lines(report, tmp_path))


@pytest.mark.slow
def test_a_large_job_costs_two_questions_and_a_short_summary(tmp_path):
    job = LiveJob(hosts=1000).hang()
    job.communicators[0][1234] = 99
    report = job.inspect()
    assert having("fail", report) == [("rank_behind", "gpu618", [1234])]
    assert len(job.asked) == 2
    assert len(inspection_lines(report, tmp_path)) < 70
