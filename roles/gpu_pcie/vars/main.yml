---
__gpu_pcie_fabric: "{{ __fabric_plan_host | default({}) }}"
__gpu_pcie_results:
  read: "{{ __gpu_pcie_read }}"
  plan: "{{ __gpu_pcie_plan }}"
  applied: "{{ __gpu_pcie_applied }}"
# One host holds this for all, so that later batches see it.
__gpu_pcie_scribe: "{{ ansible_play_hosts_all[0] }}"
