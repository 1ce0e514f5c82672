//! The module's options, results and examples.

use cluster::CONNECTION_OPTIONS;
use task::{Kind, OptionSpec, ResultSpec, Spec};

pub const SPEC: Spec = Spec {
    name: "version_skew",
    summary: "Hold a cluster's versions, or a change of them, to Kubernetes' skew policy",
    description: &[
        "Reads the versions of the kubelets, of the control plane's images and of kubeadm's configuration. It fails \
         if they are further apart than Kubernetes supports, or would be after the change that it is given.",
        "It changes nothing.",
    ],
    option_groups: &[OPTIONS, CONNECTION_OPTIONS],
    mutually_exclusive: &[&["version", "images"]],
    required_one_of: &[],
    results: &[
        ResultSpec::new("configured", "str", "always", "The version in kubeadm's configuration, or null."),
        ResultSpec::new(
            "nodes",
            "dict",
            "always",
            "For each node: is_master, and the versions of its kubelet, api, controllers and scheduler, or null.",
        ),
    ],
    examples: "- name: See whether the cluster may go to 1.34\n  version_skew:\n    version: v1.34.3\n",
};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("version", Kind::Text, "The release that the cluster is to go to, such as v1.34.3."),
    OptionSpec::new(
        "state",
        Kind::Choice(&["allowed", "reached"]),
        "With reached, it waits until kubeadm's configuration and the nodes have that version.",
    )
    .default("allowed"),
    OptionSpec::new("nodes", Kind::List, "The nodes that go to that version. By default all."),
    OptionSpec::new(
        "images",
        Kind::Mapping,
        "The images that this host's components are to get, by component.",
    ),
    OptionSpec::new("manifest_dir", Kind::Path, "With images: the directory of static pod manifests."),
    OptionSpec::new("timeout", Kind::Seconds, "Seconds to wait for the API.").default("30"),
];
