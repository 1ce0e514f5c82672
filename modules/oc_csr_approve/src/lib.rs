//! Approves the kubelet CSRs of named nodes, and waits until the nodes have joined.
