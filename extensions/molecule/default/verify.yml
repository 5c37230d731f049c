---
- name: Verify the lab
  hosts: gpu_nodes
  gather_facts: false
  vars:
    report: "{{ lookup('ansible.builtin.file', gpufabric_report_dir ~ '/provision.json') | from_json }}"
    expected: "{{ 'eth1' if inventory_hostname == 'gpu03' else 'ens1np0' }}"
  tasks:
    - name: Read the NCCL settings
      ansible.builtin.slurp:
        src: /etc/nccl.conf
      register: conf

    - name: Compare the file and the report with the lab's design
      ansible.builtin.assert:
        that:
          - ('NCCL_SOCKET_IFNAME==' ~ expected) in (conf.content | b64decode).splitlines()
          - report.verdict == 'pass'
          - report.hosts[inventory_hostname].interface == expected
          - report.hosts[inventory_hostname].nccl_check == 'confirmed'
          - report.hosts[inventory_hostname].hcas | length == 4
          - "'mlx5_1:1' not in report.hosts[inventory_hostname].hcas"
