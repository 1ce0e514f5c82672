---
# A host that the cluster has never seen joins it.
scenario:
  name: join
