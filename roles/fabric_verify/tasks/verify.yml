---
# __fabric_verify_purpose is verify or tune. No configuration is changed, and what is started on a host ends with the run.
- name: Move the last report aside, so that an early stop leaves no stale pass
  gpufabric.nccl._start:
    report: "{{ __fabric_verify_purpose }}"
  run_once: true

- name: Verify
  block:
    - name: Plan
      ansible.builtin.import_role:
        name: gpufabric.nccl.fabric_plan
        tasks_from: prove
      vars:
        __fabric_plan_purpose: "{{ __fabric_verify_purpose }}"

    - name: Inspect the host, find the tools, and start the agent that runs them
      gpufabric.nccl._join:
        step: verify
        purpose: "{{ __fabric_verify_purpose }}"

    - name: Judge
      ansible.builtin.import_tasks: judge.yml

    # An include costs a task on every host, so the round that nearly every run needs is imported.
    - name: Measure
      ansible.builtin.import_tasks: measure.yml
      when: __fabric_verify_round.pending | default(false)
  always:
    - name: Write the reports, on the controller
      gpufabric.nccl._verdict:
        purpose: "{{ __fabric_verify_purpose }}"
      run_once: true
      register: __fabric_verify_ending

    - name: End the run
      block:
        - name: Fail the hosts that did not pass
          gpufabric.nccl._conclude:
          # When there is none, that is said once and not for each host.
          run_once: "{{ not __fabric_verify_ending.fails_hosts }}"
      always:
        - name: Summary
          gpufabric.nccl._show:
          run_once: true
          register: fabric_verify_result
