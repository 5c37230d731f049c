import pytest

from tests.lab.lab import REPOSITORY, run_playbook, write_play


@pytest.fixture
def ansible(tmp_path):
    """Run a playbook of the collection by its file name, or a play of the test's own, on a cluster of guests."""

    def run(guests, playbook, *arguments, **variables):
        own = isinstance(playbook, dict)
        path, environment = write_play(tmp_path, **playbook) if own else (REPOSITORY / playbook, None)
        return run_playbook(path, guests.inventory, tmp_path, *arguments, variables=variables, environment=environment)

    return run
