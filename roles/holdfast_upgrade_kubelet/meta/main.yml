---
galaxy_info:
  author: Holdfast maintainers
  description: Upgrade the kubelet while the static pods are stopped
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
dependencies:
  - role: holdfast
