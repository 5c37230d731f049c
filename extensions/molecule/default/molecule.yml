---
prerun: false
ansible:
  cfg:
    defaults:
      internal_poll_interval: 0.02
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --extra-vars=gpufabric_report_dir=${MOLECULE_EPHEMERAL_DIRECTORY}/reports
        - --extra-vars=lab_layout=demo
        - --extra-vars=lab_hosts=4
  playbooks:
    create: ../create.yml
    destroy: ../destroy.yml
scenario:
  test_sequence: [destroy, create, check, converge, idempotence, verify, destroy]
