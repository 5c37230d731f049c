---
- name: Use the plan in a task of one's own
  hosts: gpu_nodes
  gather_facts: false
  roles:
    - gpufabric.nccl.fabric_plan
  tasks:
    - name: Check the plan
      ansible.builtin.assert:
        that: [fabric_plan_result.interface == 'eth0', "fabric_plan_result.hcas == ['mlx5_0:1']"]

- name: Tune alone, and then verify alone
  hosts: gpu_nodes
  gather_facts: false
  vars:
    fabric_verify_layers: [platform, fabric]
    fabric_verify_workload_command: echo "${NCCL_MIN_CTAS:-8} steps/s"
    fabric_verify_workload_pattern: (\d+) steps
    fabric_verify_workload_min: 1
  roles:
    - role: gpufabric.nccl.nccl_tune
      nccl_tune_settings: {NCCL_MIN_CTAS: 16}
      nccl_tune_repeats: 3
    - gpufabric.nccl.fabric_verify
  tasks:
    - name: Check what each role did
      ansible.builtin.assert:
        that:
          - tuned.recommended.NCCL_MIN_CTAS == '16'
          - verified.layers.fabric == 'pass'
          - own.settings.NCCL_DEBUG == 'WARN'
          - own.gpudirect == 'peermem'
          - own.acs_redirecting_bridges == []
      vars:
        tuned: "{{ lookup('ansible.builtin.file', gpufabric_report_dir ~ '/tune.json') | from_json }}"
        verified: "{{ lookup('ansible.builtin.file', gpufabric_report_dir ~ '/verify.json') | from_json }}"
        own: "{{ verified.hosts[inventory_hostname] }}"
