---
- name: Load the collection's code
  gpufabric.nccl._preload:
  run_once: true

- name: Replace the last report, so that an early stop leaves no stale pass
  gpufabric.nccl._write_reports:
    directory: "{{ gpufabric_report_dir | default('reports') }}"
    files:
      provision.json: "{{ {} | gpufabric.nccl._unfinished_report }}"
  run_once: true

- name: Require at least one host
  ansible.builtin.import_tasks: require_hosts.yml
