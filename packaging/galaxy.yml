---
# dist.sh adds the version.
namespace: holdfast
name: cluster
description: Dependable steps for installing, upgrading and scaling OpenShift and Kubernetes control planes
authors:
  - The Holdfast project
license:
  - Apache-2.0
readme: README.md
tags:
  - infrastructure
  - kubernetes
  - openshift
