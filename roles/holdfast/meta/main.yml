---
galaxy_info:
  author: Holdfast maintainers
  description: Settings and host inspection shared by the other Holdfast roles
  license: Apache-2.0
  min_ansible_version: "2.9"
  standalone: false
# Each role acts on the host as it is now, not as an earlier role of the play found it.
allow_duplicates: true
