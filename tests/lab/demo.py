"""`make demo` provisions and accepts a lab cluster, plants two faults and mends them, and looks into a hung job."""

import contextlib
import os
import shutil

from .job import Job
from .lab import REPOSITORY, Lab
from .layout import load_layout
from .schedulers import slurm_nodes, start_slurm

# The folder above it may hold the reports and the history of a real cluster.
REPORTS = REPOSITORY / "reports/demo"
PAGE_OF_THE_FAULTS = REPORTS / "faults.html"
# With a recent cryptography, ansible-core 2.19 warns about DSA each time that it starts.
QUIETER = {"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false", "PYTHONWARNINGS": "ignore:DSA is deprecated"}
SHOWN = {"show": True, "environment": QUIETER}
GPUS_AND_TCP = {"layers": "platform,fabric", "seconds": 1, "tcp_min_gbit_s": 0.5}
SLURM = {"scheduler": "slurm", "delegate": "gpu01", "max_percent": 50}
BAD_GPU, STOPPED_RANK = 2, 1


class UnplannedResultError(Exception):
    """A step of the demo did not give the result that was planted for it."""


def demo():
    try:
        with users_report_folder(), Lab(load_layout("demo")) as lab:
            (lab.directory / "reports").symlink_to(REPORTS)
            write_inventory(lab)
            provision(lab)
            accept(lab)
            switch_to_tcp(lab)
            verification = find_two_faults(lab)
            drain(lab)
            repair_and_return(lab)
            inspection = look_into_a_hung_job(lab)
    except UnplannedResultError as error:
        announce(f"The demo did not go as planned. {error}")
        return 1
    show_the_verdict(verification, inspection)
    return 0


@contextlib.contextmanager
def users_report_folder():
    """The lab runs as root, so this hands its reports to the user who called sudo."""
    made = [] if REPORTS.parent.exists() else [REPORTS.parent]
    if REPORTS.exists():
        shutil.rmtree(REPORTS)
    REPORTS.mkdir(parents=True)
    try:
        yield
    finally:
        user, group = int(os.environ.get("SUDO_UID", -1)), int(os.environ.get("SUDO_GID", -1))
        for path in (*made, REPORTS, *REPORTS.rglob("*")):
            os.chown(path, user, group, follow_symlinks=False)


def write_inventory(lab, **variables):
    lab.write_inventory(gpufabric_report_dir=str(REPORTS), **variables)


def provision(lab):
    before = bootstrap_lines(lab)
    announce("Provisioning four lab hosts")
    run = lab.provision(**SHOWN)
    for title, lines in (("before", before), ("after", bootstrap_lines(lab))):
        print(f"What the real libnccl picks {title} provisioning:", *lines, "", sep="\n")
    expect("The exit code of provisioning", run.code, planned=0)
    for name in ("/etc/nccl.conf", "/etc/gpufabric/container.env"):
        print(f"--- gpu03:{name}\n{lab['gpu03'].path(name).read_text()}")


def accept(lab):
    announce(
        "Verifying every layer. Open MPI and SSH are real; stand-ins play the GPU and RDMA tools.\n"
        "=== The hosts have no CUDA, so the layer gpu_compute will warn that it did not run"
    )
    expect("The exit code of verification", lab.verify(**SHOWN).code, planned=0)


def switch_to_tcp(lab):
    announce("Provisioning the hosts for TCP alone, so that the real iperf3 measures real traffic from here on")
    write_inventory(lab, nccl_config_settings={"NCCL_IB_DISABLE": 1})
    expect("The exit code of provisioning", lab.provision(**SHOWN).code, planned=0)


def find_two_faults(lab):
    announce("Slowing the cable of gpu02 to 100 Mb/s, giving a GPU of gpu04 memory errors, and verifying again")
    lab.shape("gpu02", "ens1np0", 100)
    lab["gpu04"].set_faults(health={BAD_GPU: {"uncorrectable": 2, "remap_failure": "Yes"}})
    run = lab.verify(**GPUS_AND_TCP, **SHOWN)
    parts = {(host, device) for _, host, device in run.blamed()}
    expect("The blame", parts, planned={("gpu02", "ens1np0"), ("gpu04", lab["gpu04"].sysfs.gpus[BAD_GPU])})
    # The test of the repair will replace verify.html.
    shutil.copy(REPORTS / "verify.html", PAGE_OF_THE_FAULTS)
    return run


def drain(lab):
    announce("Draining the faulty hosts in the real Slurm")
    start_slurm(lab, "192.168.0")
    lab.drain(**SLURM, **SHOWN)
    expect("The list of drained nodes", show_slurm(lab), planned=["gpu02", "gpu04"])


def repair_and_return(lab):
    announce("Mending the cable and the GPU, and testing those two hosts against partners")
    lab.shape("gpu02", "ens1np0", 100_000)
    lab["gpu04"].set_faults()
    lab.verify("--limit", "gpu02,gpu04", partners="gpu_nodes", **GPUS_AND_TCP, **SHOWN)
    announce("Returning them")
    lab.drain(**SLURM, **SHOWN)
    expect("The list of drained nodes", show_slurm(lab), planned=[])


def look_into_a_hung_job(lab):
    announce(f"Starting a job on the real libnccl, stopping its rank {STOPPED_RANK}, and asking why it hangs")
    with Job(lab, gpus_per_host=1) as job:
        job.start()
        job.signal(STOPPED_RANK, "STOP")
        run = lab.inspect(gpufabric_report_dir=str(REPORTS), **SHOWN)
        announce("Ending the job")
    waited_for = [each["rank"] for each in run.report.get("waits_for", ())]
    expect("The list of ranks that the job waits for", waited_for, planned=[STOPPED_RANK])
    return run


def show_the_verdict(verification, inspection):
    announce("The demo is over, and the lab is gone. Each planted fault was named, and no other part failed")
    for finding in (*verification.findings("fail"), *inspection.findings("fail")):
        print(f"{finding['host']} {finding['device']}: {finding['summary']}")
    print(f"\nThe job was {inspection.report['state']}: {REPORTS / 'inspect.html'}\n")
    faulty = [name for name, host in verification.report["hosts"].items() if host["disposition"] == "faulty"]
    print(f"Verdict before the repair: {verification.report['verdict'].upper()}. Faulty hosts: {', '.join(faulty)}.")
    print(f"Report: {PAGE_OF_THE_FAULTS}")


def expect(what, found, *, planned):
    if found != planned:
        raise UnplannedResultError(f"{what} is {found}, and should be {planned}")


def show_slurm(lab):
    """This prints sinfo's table, and returns the nodes that take no jobs."""
    print("--- sinfo")
    for row in lab["gpu01"].run("sinfo --Node --format='%8N %9T %E'").stdout.splitlines():
        # Our reason ends with the faults as JSON, which is long.
        print(row.partition(" {")[0])
    return [name for name, (state, _) in slurm_nodes(lab["gpu01"]).items() if state != "idle"]


def announce(text):
    print(f"\n=== {text}.\n", flush=True)


def bootstrap_lines(lab):
    return [f"  {host.name}: {host.nccl_log().partition('Using ')[2].partition('<')[0]}" for host in lab]
