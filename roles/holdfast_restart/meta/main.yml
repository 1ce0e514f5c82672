---
galaxy_info:
  author: Holdfast maintainers
  description: Restart this master's control-plane pods
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
dependencies:
  - role: holdfast
