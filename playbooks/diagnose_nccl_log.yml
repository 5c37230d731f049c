---
# Ansible skips a play that matches no host and exits 0. This one matches something whatever --limit says.
# Every task runs once, on the controller, and connects to no host.
- name: Explain an NCCL log
  hosts: all,localhost
  gather_facts: false
  strategy: linear
  run_once: true # noqa: run-once[play]
  any_errors_fatal: true
  tags: [always]
  tasks:
    - name: Replace the last report, so that an early stop leaves no stale pass
      gpufabric.nccl._write_reports:
        directory: "{{ gpufabric_report_dir | default('reports') }}"
        files:
          diagnose.json: "{{ {} | gpufabric.nccl._unfinished_report }}"
      register: __diagnosis_started

    - name: Read the log
      gpufabric.nccl._diagnose_log:
        path: "{{ nccl_log | default('') }}"
        report_directory: "{{ __diagnosis_started.directory }}"
      register: __diagnosis

    - name: Write diagnose.json
      gpufabric.nccl._write_reports:
        directory: "{{ __diagnosis_started.directory }}"
        files:
          diagnose.json: "{{ __diagnosis.report }}"

    - name: Show the result
      ansible.builtin.debug:
        msg: "{{ __diagnosis.summary }}"

    - name: Fail when the verdict does
      ansible.builtin.fail:
        msg: See the findings above.
      when: __diagnosis.report.verdict == 'fail'
