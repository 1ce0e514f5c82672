//! The registry of Ansible modules. Dispatch, `install`, `adopt`, `ansible-doc` and the tests all read it.

use std::path::Path;

use task::{Module, Spec};

pub struct Entry {
    pub spec: &'static Spec,
    pub serve: fn(Option<&Path>) -> !,
}

const fn entry<M: Module>() -> Entry {
    Entry { spec: M::SPEC, serve: task::ansible::serve::<M> }
}

pub const ALL: &[Entry] = &[
    entry::<oc_csr_approve::OcCsrApprove>(),
    entry::<wait_for_api::WaitForApi>(),
    entry::<static_pod_cycle::StaticPodCycle>(),
    entry::<node_info::NodeInfo>(),
    entry::<cluster_certificates::ClusterCertificates>(),
    entry::<wait_for_etcd::WaitForEtcd>(),
    entry::<etcd_snapshot::EtcdSnapshot>(),
    entry::<etcd_unit::EtcdUnit>(),
    entry::<etcd_restore::EtcdRestore>(),
    entry::<node_drain::NodeDrain>(),
    entry::<version_skew::VersionSkew>(),
    entry::<kubeadm_upgrade::KubeadmUpgrade>(),
];

pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|module| module.spec.name).collect()
}

/// The module that a file of this name is. Ansible puts `AnsiballZ_` before the name as it copies it.
pub fn called(file_name: &str) -> Option<&'static Entry> {
    let name = file_name.strip_prefix("AnsiballZ_").unwrap_or(file_name);
    ALL.iter().find(|module| module.spec.name == name)
}
