---
galaxy_info:
  author: Holdfast maintainers
  description: Start kubelets and approve their certificate requests
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
dependencies:
  - role: holdfast
