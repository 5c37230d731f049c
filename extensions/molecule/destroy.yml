---
- name: End the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: End the lab
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, down, "{{ molecule_ephemeral_directory }}/inventory"]
        chdir: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      changed_when: true
