//! The module's options, results and examples.

use node::OVERRIDE_OPTIONS;
use task::{Kind, OptionSpec, ResultSpec, Spec};

const STATES: &[&str] = &["resumed", "inspected", "prepared", "upgraded", "kubelet_restarted", "finished"];

pub const SPEC: Spec = Spec {
    name: "kubeadm_upgrade",
    summary: "One host's steps in the upgrade of a kubeadm cluster",
    description: &[
        "The playbook upgrade_cluster.yml takes each host through these states, with the checks, the snapshot and the \
         drains between them. Use the playbook.",
        "kubeadm does the upgrade. This module tries it first, has its images present, keeps the API's outage short \
         while it runs, and says why it failed.",
    ],
    option_groups: &[OPTIONS, OVERRIDE_OPTIONS],
    mutually_exclusive: &[],
    required_one_of: &[],
    results: &[
        ResultSpec::new(
            "is_under_way",
            "bool",
            "success",
            "Whether an upgrade of this host has begun and not finished.",
        ),
        ResultSpec::new(
            "needs_kubeadm",
            "bool",
            "inspected",
            "Whether kubeadm has yet to upgrade this host.",
        ),
        ResultSpec::new("has_kubeadm", "bool", "inspected", "Whether the installed kubeadm can do that."),
        ResultSpec::new("needs_kubelet", "bool", "inspected", "Whether no kubelet of that version runs."),
        ResultSpec::new("has_kubelet", "bool", "inspected", "Whether one is installed."),
        ResultSpec::new(
            "node_images",
            "list",
            "prepared",
            "From a master: the add-ons' images, which every node needs.",
        ),
        ResultSpec::new(
            "restarted_at",
            "int",
            "kubelet_restarted",
            "The host's time after the old kubelet had gone.",
        ),
    ],
    examples: "- name: Have kubeadm upgrade this host\n  kubeadm_upgrade:\n    state: upgraded\n    version: v1.34.3\n",
};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("state", Kind::Choice(STATES), "The step to take.").required(),
    OptionSpec::new("version", Kind::Text, "The release to go to, such as v1.34.3.").required(),
    OptionSpec::new("kubeadm_args", Kind::Text, "More arguments for kubeadm upgrade, quoted as for a shell."),
    OptionSpec::new("images", Kind::List, "More images to have present."),
    OptionSpec::new("snapshot", Kind::Text, "Where the snapshot from before is, for a failure's message."),
    OptionSpec::new("force", Kind::Bool, "Whether to go on although kubeadm would undo a vital setting.")
        .default("false"),
    OptionSpec::new("preflight", Kind::Bool, "Whether to refuse a missing image, volume or file.")
        .default("true"),
    OptionSpec::new(
        "auth_file",
        Kind::Path,
        "Registry credentials, in Docker's format. By default the kubelet's.",
    ),
    OptionSpec::new("timeout", Kind::Seconds, "Seconds for the step.").default("1200"),
    OptionSpec::new("pull_timeout", Kind::Seconds, "Seconds for pulls, beside timeout.").default("600"),
];
