//! A collection of API objects, under whichever of its versions the server serves.

use std::cell::Cell;

use crate::path;

#[derive(Debug)]
pub struct Resource {
    group: &'static str,
    versions: &'static [&'static str],
    plural: &'static str,
    namespace: Option<String>,
    /// An index into `versions`.
    current: Cell<usize>,
}

impl Resource {
    /// In all namespaces. The core group is `""`. Of `versions` there is at least one, the preferred first.
    pub fn new(group: &'static str, versions: &'static [&'static str], plural: &'static str) -> Self {
        Self { group, versions, plural, namespace: None, current: Cell::new(0) }
    }

    pub fn nodes() -> Self {
        Self::new("", &["v1"], "nodes")
    }

    pub fn pods() -> Self {
        Self::new("", &["v1"], "pods")
    }

    pub fn certificate_requests() -> Self {
        Self::new("certificates.k8s.io", &["v1", "v1beta1"], "certificatesigningrequests")
    }

    /// Each has its node's name.
    pub fn node_leases() -> Self {
        Self::new("coordination.k8s.io", &["v1"], "leases").in_namespace("kube-node-lease")
    }

    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// The preferred one, until a watcher has found that it is not served.
    pub fn version(&self) -> &'static str {
        self.versions[self.current.get()]
    }

    pub fn path(&self) -> String {
        let root = if self.group.is_empty() { "/api".into() } else { format!("/apis/{}", self.group) };
        let scope = self.namespace.as_ref().map(|name| format!("/namespaces/{}", path::escape(name)));
        format!("{root}/{}{}/{}", self.version(), scope.unwrap_or_default(), self.plural)
    }

    pub fn object_path(&self, name: &str) -> String {
        format!("{}/{}", self.path(), path::escape(name))
    }

    /// Moves on to the next version. After the last it starts over, and returns false.
    pub fn fall_back(&self) -> bool {
        self.current.set((self.current.get() + 1) % self.versions.len());
        self.current.get() != 0
    }
}

/// As RBAC names it.
impl std::fmt::Display for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.plural)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in the namespace {namespace}"))
    }
}
