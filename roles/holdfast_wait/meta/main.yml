---
galaxy_info:
  author: Holdfast maintainers
  description: Wait until this master's API and control-plane pods are usable
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
dependencies:
  - role: holdfast
