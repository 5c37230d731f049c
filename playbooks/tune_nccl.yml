---
# Ansible skips a play that matches no host and exits 0. This one matches something whatever --limit says.
- name: Start the run
  hosts: all,localhost
  gather_facts: false
  tags: [always]
  tasks:
    - name: Start the report
      ansible.builtin.import_role:
        name: gpufabric.nccl.nccl_tune
        tasks_from: start

    - name: Require at least one host
      ansible.builtin.import_role:
        name: gpufabric.nccl._report
        tasks_from: require_hosts

- name: Tune NCCL
  hosts: "{{ gpufabric_hosts | default('gpu_nodes') }}"
  gather_facts: false
  become: true
  strategy: linear
  # The role turns a host's faults into findings. What is left to fail is bad input, which stops every host.
  # Tasks on the nodes opt out, because Ansible counts an unreachable host as fatal even when told to ignore it.
  any_errors_fatal: true
  # A gate must not pass because --tags skipped it.
  tags: [always]
  roles:
    - gpufabric.nccl.nccl_tune
