---
- name: Replace the last reports, so that an early stop leaves no stale pass
  gpufabric.nccl._start_verify:
    directory: "{{ gpufabric_report_dir | default('reports') }}"
    baseline: "{{ fabric_verify_baseline }}"
  run_once: true
  any_errors_fatal: true
