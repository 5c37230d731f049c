---
__report_directory: "{{ gpufabric_report_dir | default('reports') }}"
