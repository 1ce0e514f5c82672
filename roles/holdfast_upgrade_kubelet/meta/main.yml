---
galaxy_info:
  author: Holdfast maintainers
  description: Run your upgrade of the kubelet, and prove the node
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
dependencies:
  - role: holdfast
