---
# A kubelet runs on with the certificates in its memory, and its kubeconfig names files that are gone.
scenario:
  name: recover
