---
# For the roles that do not begin with this one's main tasks. Once for each host, as it copies the executable.
- name: Try a module
  ansible.builtin.include_tasks: try_start.yml
  when: holdfast_start is not defined
