---
- name: Start the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start the lab
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - tests.lab
          - up
          - "{{ lab_layout }}"
          - "{{ lab_hosts }}"
          - "{{ molecule_ephemeral_directory }}/inventory"
        chdir: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      changed_when: true
