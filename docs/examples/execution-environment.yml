---
# Put the archive that `ansible-galaxy collection build` makes beside this file, and run `ansible-builder build`.
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  # The image's own Python, 3.9, is too old for a controller.
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.16
  ansible_runner:
    package_pip: ansible-runner
  galaxy:
    collections:
      - name: archives/gpufabric-nccl-0.3.0.tar.gz
        type: file
additional_build_files:
  - src: gpufabric-nccl-0.3.0.tar.gz
    dest: archives
