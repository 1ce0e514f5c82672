---
galaxy_info:
  author: Holdfast maintainers
  description: Move this master's control-plane pods to new images, with rollback
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
dependencies:
  - role: holdfast
