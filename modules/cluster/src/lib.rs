//! An API server: kubeconfig, dialling, health checks, and errors sorted by cause.
