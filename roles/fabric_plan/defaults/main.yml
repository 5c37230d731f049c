---
fabric_plan_interface: ""
fabric_plan_address_family: auto
fabric_plan_rdma_ports: []
fabric_plan_exclude_rdma_ports: []
fabric_plan_keep_earlier: true
fabric_plan_allow_slower: false
fabric_plan_probe_timeout_seconds: 5
fabric_plan_listen_seconds: "{{ 180 + 10 * ansible_play_batch | length }}"
