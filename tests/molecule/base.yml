---
# Shared by the scenarios. test_scenarios.py starts the lab, and sets these environment variables.
prerun: false
ansible:
  env:
    ANSIBLE_LIBRARY: ${ANSIBLE_LIBRARY}
  executor:
    args:
      ansible_playbook:
        - --inventory=${HOLDFAST_INVENTORY}
        - --extra-vars=holdfast_wait_stable_for=1
scenario:
  test_sequence: [prepare, converge, idempotence, verify]
