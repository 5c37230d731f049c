---
argument_specs:
  main:
    short_description: Look into a running job
    description:
      - Says whether the job on these hosts is hung, slow or healthy, which rank the others wait for, and how that
        rank's host differs.
      - It writes C(inspect.json) and C(inspect.html), and leaves C(job_inspect_result).
      - It adds no load, changes nothing and pauses no process. It needs the job's user or root.
    options:
      job_inspect_seconds:
        type: int
        default: 20
        description: How long the job is watched, in seconds. Make it longer than one step of the job takes.
