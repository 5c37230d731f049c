"""AWX deletes a job's copy of the project afterwards, and tells the playbook of itself through awx_job_id."""

import shutil

import pytest

AS_A_JOB = ("-e", "awx_job_id=7")
ONE_HOST = ("--limit", "gpu01")


def test_a_run_on_some_hosts_is_refused_when_the_earlier_runs_are_gone(start_lab):
    lab = start_lab("one_nic")
    run = lab.verify(*AS_A_JOB, *ONE_HOST, layers="platform")
    assert (run.code != 0, run.report["verdict"]) == (True, "fail")
    assert "This run leaves out gpu02, so it needs the fleet.json of earlier runs." in run.output
    assert "Set gpufabric_report_dir" in run.output
    assert not lab.report("fleet.json").exists()


@pytest.mark.long
def test_a_whole_run_is_warned_and_a_folder_that_lasts_serves_any_run(start_lab):
    lab = start_lab("every_role", every_host={"sys": {"module/nvidia_peermem/version": "570.86.15"}})
    whole = lab.verify(*AS_A_JOB, layers="platform")
    assert whole.report["hosts"].keys() == {"gpu01", "gpu02"}
    assert "AWX will delete" in whole.output
    assert lab.verify(*AS_A_JOB, *ONE_HOST, layers="platform").report["hosts"].keys() == {"gpu01"}

    shutil.rmtree(lab.report(""))
    first = lab.verify(*AS_A_JOB, *ONE_HOST, "-e", f"gpufabric_report_dir={lab.report('')}", layers="platform")
    assert first.report["hosts"].keys() == {"gpu01"}
    assert "AWX" not in first.output
