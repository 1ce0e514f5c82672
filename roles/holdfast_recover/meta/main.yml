---
galaxy_info:
  author: Holdfast maintainers
  description: Bring back a node whose certificates are gone
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
dependencies:
  - role: holdfast
