---
# The kubelet gets a new setting from a file of tasks; the second run sees that it has it.
scenario:
  name: upgrade_kubelet
  test_sequence: [converge, idempotence, verify]
