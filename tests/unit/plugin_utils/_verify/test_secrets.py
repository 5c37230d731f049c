import asyncio
import json
import shlex
from dataclasses import replace

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._agent.tool_run import ToolRun
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import Command, Output
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.job_setup import setup_of
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.secrets import without_secrets
from tests.fleet_simulation import World, make_fleet


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("docker run -e HF_TOKEN=s3cr3t train:1", "docker run -e HF_TOKEN=... train:1"),
        ("docker run -e 'PGPASSWORD=s3, cr3t'", "docker run -e PGPASSWORD=..."),
        ("docker run --env=WANDB_API_KEY=s3cr3t", "docker run --env=WANDB_API_KEY=..."),
        ("--export=ALL,HF_TOKEN=s3cr3t,A=1", "--export=ALL,HF_TOKEN=...,A=1"),
        ("podman run --creds ann:s3cr3t train", "podman run --creds ... train"),
        ("apptainer exec --docker-password=s3cr3t", "apptainer exec --docker-password=..."),
        ("-x https_proxy=http://ann:s3cr3t@proxy:3128", "-x https_proxy=http://ann:...@proxy:3128"),
        ("sh -c 'HF_TOKEN=s3cr3t exec train'", "sh -c HF_TOKEN=..."),
        ("-x NCCL_IB_PKEY=1 -oIdentityFile=/k --max-tokens 9", "-x NCCL_IB_PKEY=1 -oIdentityFile=/k --max-tokens 9"),
    ],
)
def test_a_command_line_is_shown_without_its_secrets(given, shown):
    assert without_secrets(shlex.split(given)) == shlex.split(shown)


def test_neither_the_report_nor_the_kept_output_has_a_secret_of_a_command_line():
    prefix = "docker run -e HF_TOKEN=s3cr3t-1 train"
    fleet = make_fleet(
        layers="nccl",
        keep_output=True,
        command_prefix=prefix,
        launcher_arguments="-x WANDB_API_KEY=s3cr3t-2",
        ssh_arguments="-oSetEnv=SITE_TOKEN=s3cr3t-3",
    )
    for host in fleet.hosts.values():
        host.tools["all_reduce_perf"] = replace(host.tools["all_reduce_perf"], prefix=prefix.split())
    broken = Output(1, message="it broke", text="it broke")
    world = World(mishap=lambda command: broken if command.tool == "mpirun" else None).verify(fleet)
    for written in (json.dumps(world.report), "".join(world.session.outputs.values())):
        assert "s3cr3t" not in written
        assert all(f"{name}=..." in written for name in ("HF_TOKEN", "WANDB_API_KEY", "SITE_TOKEN"))


def test_a_workload_that_prints_its_own_command_line_gives_no_secret_away():
    script = "set -x; echo --token s3cr3t-1 HF_TOKEN=s3cr3t-2 done; exit 1"
    setup = setup_of(make_fleet(workload_command=script, workload_pattern="(x)").options, {})

    async def run():
        given = {"variables": {}, "account": None, "hidden": {}, "secrets": setup.secrets, "keep_text": True}
        return await ToolRun(Command("gpu01", "sh", parser="text"), words=["sh", "-c", script], **given).result()

    output = asyncio.run(run())
    assert "--token ... HF_TOKEN=... done" in output.text
    assert "s3cr3t" not in str(output)
