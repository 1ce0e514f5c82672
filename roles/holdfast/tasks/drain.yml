---
# The caller gives holdfast_drain_step: the node, a kubeconfig on the master, the state and the cordon's owner.
# A trial, with is_trial and a timeout of its own, changes nothing and does not fail.
- name: Have the node {{ holdfast_drain_step.state }}
  node_drain:
    name: "{{ holdfast_drain_step.node }}"
    kubeconfig: "{{ holdfast_drain_step.kubeconfig }}"
    state: "{{ holdfast_drain_step.state }}"
    owner: "{{ holdfast_drain_step.owner }}"
    timeout: "{{ holdfast_drain_step.timeout | default(holdfast_drain_timeout) }}"
    force: "{{ holdfast_drain_force }}"
    delete_emptydir_data: "{{ holdfast_drain_delete_emptydir_data }}"
    grace_period: "{{ holdfast_drain_grace_period }}"
    pod_selector: "{{ holdfast_drain_pod_selector }}"
    disable_eviction: "{{ holdfast_drain_disable_eviction }}"
    wait_for_budgets: "{{ holdfast_drain_wait_for_budgets }}"
    wait_for_volumes: "{{ holdfast_drain_wait_for_volumes }}"
    check_room: "{{ holdfast_drain_check_room }}"
  delegate_to: "{{ holdfast_master }}"
  register: holdfast_drain_result
  check_mode: "{{ ansible_check_mode or holdfast_drain_step.is_trial | default(false) }}"
  changed_when: holdfast_drain_result.changed and not holdfast_drain_step.is_trial | default(false)
  failed_when: holdfast_drain_result is failed and not holdfast_drain_step.is_trial | default(false)
