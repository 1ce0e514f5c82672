---
galaxy_info:
  author: Holdfast maintainers
  description: Report whether the cluster is fit for maintenance
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
dependencies: []
