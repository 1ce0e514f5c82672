---
galaxy_info:
  author: Holdfast maintainers
  description: Upgrade a kubeadm cluster
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
dependencies:
  - role: holdfast
