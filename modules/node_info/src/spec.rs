//! The module's options, results and examples.

use node::OVERRIDE_OPTIONS;
use task::{Kind, OptionSpec, ResultSpec, Spec};

pub const SPEC: Spec = Spec {
    name: "node_info",
    summary: "Say what a host is: its layout, components, kubelet and credentials",
    description: &[
        "Runs on the node, changes nothing, and needs no API server. The roles, the other modules and holdfast doctor \
         all work from the same answer.",
        "An option beats what the running kubelet says, which beats its systemd unit, which beats the layout's usual paths.",
    ],
    option_groups: &[OVERRIDE_OPTIONS, OPTIONS],
    mutually_exclusive: &[],
    required_one_of: &[],
    results: RESULTS,
    examples: EXAMPLES,
};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("api_host", Kind::Text, "Where this host reaches its own API server."),
    OptionSpec::new("api_port", Kind::Port, "That server's port."),
    OptionSpec::new("try_bootstrap", Kind::Bool, "Whether to try that kubeconfig on its API server.")
        .default("false"),
    OptionSpec::new(
        "bootstrap_content",
        Kind::Document,
        "The text of a bootstrap kubeconfig to try in its place, which implies try_bootstrap.",
    ),
    OptionSpec::new("diagnose", Kind::Bool, "Whether to return the report of holdfast doctor too.")
        .default("false"),
    OptionSpec::new(
        "bundle",
        Kind::Bool,
        "Whether to return the doctor's bundle too, which implies diagnose.",
    )
    .default("false"),
];

const RESULTS: &[ResultSpec] = &[
    ResultSpec::new("layout", "str", "success", "The installer whose layout the host has, or null."),
    ResultSpec::new("node_name", "str", "success", "The host's name as a Node."),
    ResultSpec::new(
        "is_master",
        "bool",
        "success",
        "Whether it has an API server's manifest, be that parked or broken.",
    ),
    ResultSpec::new(
        "components",
        "list",
        "success",
        "Its control-plane components in the order of their start, each with its name and, for a static pod, its file, \
         path, pod, image and whether it is parked; for a systemd service, its unit. etcd has its client_urls.",
    ),
    ResultSpec::new("pods", "list", "success", "The names that the API has for those static pods."),
    ResultSpec::new(
        "api_proxies",
        "list",
        "success",
        "The manifests of the pods through which the host reaches the API.",
    ),
    ResultSpec::new("has_kubeadm", "bool", "success", "Whether kubeadm is installed."),
    ResultSpec::new(
        "paths",
        "dict",
        "success",
        "Its kubeconfig, manifest_dir, cert_dir, node_kubeconfig and bootstrap_kubeconfig, whether or not they exist.",
    ),
    ResultSpec::new(
        "api_host",
        "str",
        "success",
        "Where it reaches its own API server, past any load balancer.",
    ),
    ResultSpec::new("api_port", "int", "success", "That server's port, or null."),
    ResultSpec::new(
        "apis",
        "list",
        "success",
        "The API groups that this layout's masters serve beside Kubernetes' own.",
    ),
    ResultSpec::new("optional_apis", "list", "success", "Those that they may serve."),
    ResultSpec::new(
        "kubelet",
        "dict",
        "success",
        "Its unit, state and version, and under credentials whether those that it would start with work.",
    ),
    ResultSpec::new(
        "discovery_caches",
        "list",
        "success",
        "The discovery caches that oc and kubectl have in this user's home.",
    ),
    ResultSpec::new("time", "int", "success", "The host's clock, in seconds since the Unix epoch."),
    ResultSpec::new(
        "bootstrap",
        "dict",
        "try_bootstrap",
        "Whether the bootstrap kubeconfig works, and if not, the problem.",
    ),
    ResultSpec::new("report", "dict", "diagnose", "What holdfast doctor --json prints."),
    ResultSpec::new("bundle", "str", "bundle", "The bundle's .tar.gz in base64.").verbatim(),
];

const EXAMPLES: &str = "\
- name: See what this host is
  node_info:
  register: node

- name: Stop here if the kubelet would not survive a restart
  ansible.builtin.assert:
    that: node.kubelet.credentials.work
    fail_msg: \"{{ node.kubelet.credentials.problem }}\"

- name: Ask the doctor
  node_info:
    diagnose: true
  register: node
  failed_when: not node.report.healthy
";
