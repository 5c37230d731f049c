"""docs/findings.md, written from the registry of checks. Run `make docs` after changing a check."""

import inspect

from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.checks import TOPICS

INTRODUCTION = """\
# Findings

<!-- Written by `make docs` from plugins/plugin_utils/_core/checks/. -->

Use this page to look up a failure or a warning from a run. Here is one, from four simulated hosts with one slow port:

```text
FAIL gpu03 mlx5_2:1 (hardware): 188.2 Gb/s, limit 360 (90 % of the port's 400 Gb/s), from gpu03 mlx5_2:1 to
     gpu04 mlx5_2:1. It fails with gpu01, gpu02, gpu04, which did better with others. Check its cable, switch
     port and PCIe link. ibdiagnet shows the link's errors. It is cabled to port 3 of leaf1-2.
     Faulty: It repeated on an idle host, while comparable parts passed.
```

The JSON report says which check made each finding:

```console
$ jq -c '.findings[] | select(.status == "fail") | {check, host, device, disposition}' reports/verify.json
{"check":"write_bandwidth","host":"gpu03","device":"mlx5_2:1","disposition":"faulty"}
```

Find that name in the tables below. `write_bandwidth` is under [The fabric](#the-fabric).

- The tables give a check's general meaning and remedy. A finding's own `summary` and `remedy` are more exact, so follow
  those first.
- "Fault in" is the check's usual `fault_kind`. A finding gives the other kind when its evidence points there. Where the
  column is empty, the check does not by itself show a fault in the cluster.
- A failure fails the run, and a warning never does. A failure does not always make a host `faulty`:
  [Evidence](evidence.md) says when the host is `suspect`, `untested` or `ok` instead.
"""


def findings_page():
    lines = [INTRODUCTION]
    for topic in TOPICS:
        lines += [f"## {inspect.getdoc(topic)}", ""]
        lines += ["| Check | What it means | Fault in | What to do |", "|---|---|---|---|"]
        for check in topic:
            about = check.about
            lines.append(f"| `{check.value}` | {about.means} | {about.fault_kind or ''} | {about.remedy} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(findings_page(), end="")
