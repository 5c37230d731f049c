import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.nccl_log import read_nccl_log
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._diagnose.diagnosis import log_report
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.diagnosis import diagnosis_lines
from tests.log_lines import HEALTHY, LOST, failures, findings, statuses
from tests.tool_output import DISGUISES, NCCL_TESTS, info, startup, warn

STEPS = "".join(f"step {number} loss 2.{number}\n" for number in range(1, 5))
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 4, in <module>\n    run()\n{}\n'.format
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
UNKNOWN_ENDS = [
    "F0301 10:00:00.123456 71 flux.cc:88] Check failed: charge > 0",
    "2026-03-01 10:00:00 CRITICAL trainer: the flux capacitor is empty",
    "2026-03-01 10:00:00 ERROR trainer: the flux capacitor is empty",
    "thread 'main' panicked at src/flux.rs:88:5",
    "python: flux.c:88: charge: Assertion `level > 0' failed.",
    "[launcher] worker 3 exited with status 2",
    "Child process unexpectedly failed with exitcode=65280. pid=311",
    "gpu2.example: rank 1 died from signal 15",
    "MPI_ABORT was invoked on rank 1 in communicator MPI_COMM_WORLD",
    "run.sh: line 12:  4711 Illegal instruction     python train.py",
    "Floating point exception (core dumped)",
    "terminate called without an active exception",
    "Job 'raysubmit_7' failed",
    "(raylet) A worker died or was killed while executing a task",
]


@pytest.mark.parametrize("line", UNKNOWN_ENDS)
@pytest.mark.parametrize(
    "epilogue", ["", "Job finished.\nAll done!\n", info("gpu1", "comm 0x55aa - Abort COMPLETE") * 999]
)
def test_a_log_that_ends_badly_fails_and_says_that_the_cause_is_not_known(line, epilogue):
    first = findings(f"{HEALTHY}{STEPS}{line}\n{epilogue}")[0]
    assert (first.check, first.status) == ("job_error", "fail")
    assert "cause is not known" in first.summary
    assert line[-15:] in first.summary


@pytest.mark.parametrize(
    "line", ["Exit code: 0", "errors: 0, failed: 0", "10 PASSED, 0 FAILED", "RelativeError: 1.2e-7", "ERROR RATE 0.02"]
)
def test_a_count_of_nothing_and_a_models_error_are_no_bad_ending(line):
    assert failures(f"{HEALTHY}{STEPS}{line}\n") == []


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_bad_ending_shows_behind_any_prefix(disguise):
    text = HEALTHY + STEPS + "FATAL: the flux capacitor is empty\n"
    assert [check for check, _ in failures(DISGUISES[disguise](text))] == ["job_error"]


@pytest.mark.parametrize("line", UNKNOWN_ENDS[:7])
def test_the_same_line_is_no_failure_where_work_follows(line):
    assert failures(f"{HEALTHY}{line}\n{STEPS}") == []


def test_the_first_line_that_matters_comes_with_its_host_and_context():
    ending = "1: opening the capacitor\n1: FATAL: it is empty\n1: ERROR: giving up\n"
    first, second = findings(f"{HEALTHY}{STEPS}{ending}srun: error: gpu2: task 1: Exited with exit code 1\n")
    assert first.host == "gpu2"
    assert 'says: "FATAL: it is empty"' in first.summary
    assert "opening the capacitor" in first.summary
    assert (second.check, second.status) == ("job_error", "warn")


@pytest.mark.parametrize(
    "after",
    [
        " 3%|#  | 30/1000 [00:10<05:23, 3.00it/s]\n",
        "wandb: Run summary:\nwandb: train/loss 2.3\nwandb: global_step 100\n" * 30,
        'INFO: 10.0.0.9:4711 - "GET /health HTTP/1.1" 200 OK\nAvg generation throughput: 0.0 tokens/s\n' * 5,
    ],
)
def test_what_a_dying_program_still_prints_is_no_work(after):
    assert failures(HEALTHY + STEPS + TRACEBACK("KeyError: 7") + after) == [("program_error", None)]


def test_an_error_while_a_finished_job_cleans_up_is_no_failure():
    assert failures(f"{HEALTHY}{NCCL_TESTS}ERROR: could not remove the scratch folder\n") == []
    assert failures(f"{HEALTHY}{NCCL_TESTS}task exited with code 1\n") == [("job_error", None)]


@pytest.mark.parametrize("exception", ["KeyError: 7", OUT_OF_MEMORY])
def test_an_exception_that_the_job_outlived_is_no_cause(exception):
    outlived = HEALTHY + TRACEBACK(exception) + STEPS
    assert failures(outlived) == []
    assert failures(outlived + warn("gpu1", LOST(3))) == [("peer_lost", "gpu3")]
    assert failures(TRACEBACK(exception) + STEPS) == [("nccl_logging", None)]


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError: CUDA error: no kernel image is available for execution on the device",
        "RuntimeError: CUDA error: invalid device ordinal",
        "RuntimeError: CUDA error: an illegal memory access was encountered",
    ],
)
def test_a_gpu_error_that_the_program_caught_only_warns(error):
    caught = HEALTHY + TRACEBACK(error) + STEPS
    assert statuses(caught) == [("cuda_failure", "warn"), ("startup", "pass")]
    assert failures(caught + TRACEBACK(error)) == [("cuda_failure", None)]
    assert failures(HEALTHY + TRACEBACK(error) + "failed (exitcode: 1) local_rank: 0\n" + STEPS)


def test_a_pass_says_what_the_log_leaves_out():
    def verdict(text):
        report = log_report(read_nccl_log(text.split("\n"))) | {"files": []}
        return " ".join(" ".join(diagnosis_lines(report, "diagnose.json")).split()).partition("Verdict: ")[2]

    whole = HEALTHY + startup(4) + STEPS
    closing = "".join(info(f"gpu{number}", "comm 0x55aa - Destroy COMPLETE") for number in range(1, 5))
    assert verdict(whole + closing).startswith("PASS. NCCL started on gpu1, gpu2, gpu3, gpu4. Next:")
    assert "does not show NCCL shutting down" in verdict(whole)
    assert "only 3 of the job's 4 ranks" in verdict(HEALTHY + STEPS + closing.rpartition("gpu4")[0])


def test_the_exception_that_ended_the_job_is_not_hidden_by_its_like():
    text = HEALTHY + TRACEBACK("KeyError: 'early'") + STEPS + TRACEBACK("KeyError: 'late'")
    assert "'late'" in findings(text)[0].summary
    assert failures(HEALTHY + TRACEBACK(OUT_OF_MEMORY) + STEPS + TRACEBACK(OUT_OF_MEMORY)) == [("cuda_failure", None)]


def test_work_in_the_next_hosts_output_does_not_excuse_an_exception():
    text = HEALTHY + TRACEBACK(OUT_OF_MEMORY) + "failed (exitcode: 1) local_rank: 0\n" + STEPS
    assert failures(text) == [("cuda_failure", None)]


def test_a_gpu_error_that_no_program_can_catch_is_never_outlived():
    assert failures(HEALTHY + TRACEBACK("RuntimeError: CUDA error: uncorrectable ECC error") + STEPS)


def test_exit_code_137_alone_is_not_called_a_lack_of_memory():
    killed = "srun: error: gpu2: task 1: Exited with exit code 137\n"
    first = findings(HEALTHY + killed)[0]
    assert (first.check, first.host) == ("rank_stopped", "gpu2")
    assert "memory" not in first.summary
    assert "it is empty" in findings(f"{HEALTHY}FATAL: it is empty\n{killed}")[0].summary


def test_a_transport_that_nvshmem_did_without_only_warns():
    skipped = "/src/transport.cpp:nvshmemi_transport_init:282: init failed for transport: IBGDA\n"
    assert statuses(HEALTHY + skipped + STEPS) == [("nvshmem", "warn"), ("startup", "pass")]
    assert failures(HEALTHY + skipped + STEPS + warn("gpu1", LOST(3))) == [("peer_lost", "gpu3")]


def test_an_exception_outranks_the_one_that_wraps_it():
    wrapper = TRACEBACK("ray.exceptions.RayTaskError(KeyError): ray::main_task() (pid=71)")
    text = f'{HEALTHY}{wrapper}  File "task.py", line 9, in main_task\nKeyError: 7\n'
    assert 'says: "KeyError: 7"' in findings(text)[0].summary
