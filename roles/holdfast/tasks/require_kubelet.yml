---
# What every role that starts a kubelet needs, checked before it touches anything.
- name: Refuse a host without a kubelet unit
  ansible.builtin.fail:
    msg: >-
      systemd on this host has no unit named {{ holdfast_host.kubelet.units_tried | join(' or ') }}.
      Install or unmask the kubelet, or set holdfast_kubelet_unit.
  when: not holdfast_host.kubelet.unit

- name: Refuse to go on without a master
  ansible.builtin.fail:
    msg: The inventory has no group named masters. Set holdfast_master to the host that approves certificate requests.
  when: not holdfast_master
