import subprocess

from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.files import updating, write_reports


def is_locked(directory):
    return subprocess.run(["flock", "--nonblock", directory, "true"], check=False).returncode != 0


def test_no_other_run_gets_in_between_reading_and_writing(tmp_path):
    with updating(tmp_path):
        assert is_locked(tmp_path)
        write_reports(tmp_path, {"fleet.json": "{}"})
        assert is_locked(tmp_path)
    assert not is_locked(tmp_path)
    assert (tmp_path / "fleet.json").read_text() == "{}"


def test_a_missing_directory_is_not_made(tmp_path):
    with updating(tmp_path / "reports"):
        assert not (tmp_path / "reports").exists()
