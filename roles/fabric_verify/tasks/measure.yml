---
- name: Inspect the partners, which are outside the play, and start their agents
  gpufabric.nccl._call:
    step: verify
    partner: "{{ __fabric_verify_partner }}"
  delegate_to: "{{ __fabric_verify_partner }}"
  loop: "{{ __fabric_verify_round.partners }}"
  loop_control:
    loop_var: __fabric_verify_partner
  run_once: true

# One host of each cluster leads the agents through every layer. If it is lost, another goes on in the next round.
- name: Put the load on the GPUs and the fabric
  gpufabric.nccl._call:
    step: verify
    purpose: "{{ __fabric_verify_purpose }}"
  # When the first round is not needed, that is said once and not for each host.
  run_once: "{{ not __fabric_verify_round.pending }}"

- name: Judge again
  ansible.builtin.import_tasks: judge.yml

- name: Measure what is left
  ansible.builtin.include_tasks:
    file: measure.yml
    apply: {tags: [always]}
  when: __fabric_verify_round.pending
  # When nothing is left, that is said once and not for each host.
  run_once: "{{ not __fabric_verify_round.pending | default(false) }}"
