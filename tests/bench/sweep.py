"""Our schedule beside a sweep of all pairs, with real iperf3 on the same lab and the same planted faults.

The sweep is scheduled as SuperBench's ib-traffic does in its pattern one-to-one: a round robin of n - 1 rounds, in
which all pairs run at once, one way. It is started straight in the hosts, and pays for no SSH or Ansible.
"""

import json
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from tests.lab.lab import Lab, wait_for
from tests.lab.layout import load_layout
from tests.lab.leaves import cable_leaves, layout_changes, scattered, shape_uplink

HOSTS, PER_LEAF, SECONDS = 24, 4, 2
PORT_MBIT_S, SLOW_PORT_MBIT_S, SLOW_UPLINK_MBIT_S = 100, 30, 100
# The same as ours for TCP.
LIMIT_MBIT_S = PORT_MBIT_S / 2


def main():
    leaves = scattered(HOSTS, PER_LEAF)
    slow_host = leaves["leaf1"][0]
    print(f"sweep, {HOSTS} hosts: planted are a slow port on {slow_host} and a slow uplink over {leaves['leaf3']}")
    with Lab(load_layout("one_nic", **layout_changes(leaves, PORT_MBIT_S, declared=True))) as lab:
        cable_leaves(lab, leaves, PORT_MBIT_S)
        lab.shape(slow_host, "eth0", SLOW_PORT_MBIT_S)
        shape_uplink(lab, "leaf3", SLOW_UPLINK_MBIT_S)
        sweep_seconds = all_pairs(lab)
        ours(lab, "with the leaves declared", sweep_seconds)
        ours(lab, "without", sweep_seconds, gpufabric_switches=None)


def all_pairs(lab):
    start, speeds, rounds = time.monotonic(), {}, list(round_robin(list(lab.hosts)))
    with ThreadPoolExecutor(HOSTS) as pool:
        for pairs in rounds:
            speeds |= dict(zip(pairs, pool.map(lambda pair: mbit_s(lab, *pair), pairs)))
    seconds = time.monotonic() - start
    print(f"  all pairs: {seconds:.0f} s, {len(rounds)} rounds")
    slow = [pair for pair, speed in speeds.items() if speed < LIMIT_MBIT_S]
    print(f"    {len(slow)} of {len(speeds)} pairs miss the limit, on {len(set().union(*slow))} hosts")
    for host in lab.hosts:
        median = statistics.median(speed for pair, speed in speeds.items() if host in pair)
        if median < LIMIT_MBIT_S:
            print(f"    by its median pair: {host}, at {median:.0f} Mb/s", flush=True)
    return seconds


def round_robin(hosts):
    """Yield each round's pairs for an even number of hosts. The last host stays, and the others circle."""
    *circling, fixed = hosts
    count = len(circling)
    for turn in range(count):
        facing = [(circling[(turn + step) % count], circling[turn - step]) for step in range(1, count // 2 + 1)]
        yield [(circling[turn], fixed), *facing]


def mbit_s(lab, sender, receiver):
    lab[receiver].run("iperf3 --server --one-off --daemon")
    wait_for(lambda: ":5201" in lab[receiver].run("ss -ltn").stdout)
    address = lab[receiver].spec["interfaces"]["eth0"]["address"].partition("/")[0]
    done = lab[sender].run(f"iperf3 --client {address} --json --time {SECONDS} --omit 1")
    return json.loads(done.stdout)["end"]["sum_received"]["bits_per_second"] / 1e6


def ours(lab, title, sweep_seconds, **variables):
    # Each is a first run, which knows nothing of the other's findings.
    shutil.rmtree(lab.report("verify.json").parent, ignore_errors=True)
    start, first_round = time.monotonic(), None
    variables |= {"fabric_verify_layers": "fabric", "fabric_verify_seconds": SECONDS}
    process = lab.start_playbook("verify-gpu-nodes.yml", "-e", json.dumps(variables))
    for line in process.stdout:
        if "fabric, round" in line:
            first_round = first_round or time.monotonic()
    process.wait()
    seconds = time.monotonic() - start
    report = json.loads(lab.report("verify.json").read_text())
    print(
        f"  ours, {title}: {seconds:.0f} s for the playbook, which is {seconds / sweep_seconds:.2f} of the sweep; "
        f"{report['coverage']['rounds']} rounds, the first of which began after {first_round - start:.0f} s"
    )
    for finding in report["findings"]:
        if finding["status"] == "fail":
            named = finding["host"] or finding["switch"] or finding["hosts"]
            print(f"    {finding['check']}: {named} ({finding['disposition']})", flush=True)


if __name__ == "__main__":
    main()
