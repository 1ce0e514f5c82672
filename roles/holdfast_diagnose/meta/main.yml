---
galaxy_info:
  author: Holdfast maintainers
  description: Run holdfast doctor on a host and fetch its bundle
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
# No dependency on the holdfast role: a host too broken to inspect must still be diagnosed.
dependencies: []
