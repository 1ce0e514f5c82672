//! This host: manifests, container runtimes, probes, the kubelet and etcd.
