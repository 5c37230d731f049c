---
__nccl_config_files:
  - path: /etc/nccl.conf
    content: "{{ lookup('ansible.builtin.template', 'nccl.conf.j2') }}"
    shared: true
  - path: /etc/gpufabric/container.env
    content: "{{ lookup('ansible.builtin.template', 'container.env.j2') }}"
  - path: /etc/gpufabric/nccl-env.sh
    content: "{{ lookup('ansible.builtin.file', 'nccl-env.sh', rstrip=false) }}"
    mode: "0755"
  - path: /etc/gpufabric/with-host-env.sh
    content: "{{ lookup('ansible.builtin.file', 'with-host-env.sh', rstrip=false) }}"
    mode: "0755"
  - path: /var/lib/gpufabric/plan.json
    content: "{{ __fabric_plan_host.saved | to_nice_json | string }}"

__nccl_config_runtime_files:
  enroot:
    path: /etc/enroot/environ.d/90-gpufabric.env
    content: "{{ lookup('ansible.builtin.template', 'enroot.env.j2') }}"
  apptainer:
    path: /etc/gpufabric/apptainer.env
    content: "{{ lookup('ansible.builtin.template', 'apptainer.env.j2') }}"

__nccl_config_manifests:
  kubernetes/configmap.yaml: "{{ lookup('ansible.builtin.template', 'kubernetes/configmap.yaml.j2') }}"
  kubernetes/launch-script.yaml: "{{ lookup('ansible.builtin.template', 'kubernetes/launch-script.yaml.j2') }}"
  kubernetes/deployment.yaml: "{{ lookup('ansible.builtin.template', 'kubernetes/deployment.yaml.j2') }}"
  kubernetes/pytorchjob.yaml: "{{ lookup('ansible.builtin.template', 'kubernetes/pytorchjob.yaml.j2') }}"

__nccl_config_no_manifests:
  kubernetes/configmap.yaml: null
  kubernetes/launch-script.yaml: null
  kubernetes/deployment.yaml: null
  kubernetes/pytorchjob.yaml: null
