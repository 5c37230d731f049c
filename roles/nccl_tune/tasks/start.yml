---
- name: Replace the last result, so that an early stop leaves no stale advice
  gpufabric.nccl._write_reports:
    directory: "{{ gpufabric_report_dir | default('reports') }}"
    files:
      tuned-settings.yml: null
      tune.json: "{{ {} | gpufabric.nccl._unfinished_report }}"
  run_once: true
