//! The module's options, results and examples.

use task::{Kind, OptionSpec, ResultSpec, Spec};

pub const SPEC: Spec = Spec {
    name: "static_pod_cycle",
    summary: "Stop, start, restart or replace static pods, with proof from the container runtime",
    description: &[
        "Runs on the node, and needs no API server. A pod is started when containers with new IDs run from \
         the wanted manifest and pass its own probes, and stopped when the runtime shows none running.",
        "Nothing is stopped before the new manifest is valid, every image is present and etcd can spare the \
         member. A new manifest that fails is rolled back. It is safe to kill and to run again.",
    ],
    option_groups: &[OPTIONS],
    mutually_exclusive: &[
        &["except", "content", "src", "image"],
        &["except", "flags"],
        &["except", "host_paths"],
        &["content", "src", "image"],
        &["content", "src", "flags"],
        &["content", "src", "host_paths"],
    ],
    required_one_of: &[],
    results: RESULTS,
    examples: EXAMPLES,
};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new(
        "name",
        Kind::List,
        "The pods, each by its name, its component label or its manifest's file name; or all. The names api \
         and controllers also find kubeadm's.",
    )
    .required(),
    OptionSpec::new(
        "state",
        Kind::Choice(&["restarted", "stopped", "started"]),
        "What to bring the pods to. With image, flags or host_paths, the default is started.",
    )
    .default("restarted"),
    OptionSpec::new(
        "content",
        Kind::Document,
        "A new manifest for one pod, written byte for byte. With state started, the pod cycles only if the \
         manifest differs or the running pod is not from it.",
    ),
    OptionSpec::new("src", Kind::Path, "As content, from a file on the node outside the watched directory."),
    OptionSpec::new(
        "image",
        Kind::Text,
        "A new image for one pod's first container. The rest of its manifest stays byte for byte, and it is checked, \
         proved and rolled back as content is.",
    ),
    OptionSpec::new(
        "all_containers",
        Kind::Bool,
        "Whether to give image also to the pod's other containers that have the first one's.",
    )
    .default("false"),
    OptionSpec::new(
        "flags",
        Kind::Mapping,
        "Flags to set on one pod's first container, without their dashes. Null removes one, and a list repeats one. \
         The manifest is edited in place, as for image.",
    ),
    OptionSpec::new(
        "host_paths",
        Kind::List,
        "Paths of the host to mount at the same place in one pod's first container. A missing directory is made if it \
         holds a log that a flag names, or if the path ends with a slash.",
    ),
    OptionSpec::new(
        "manifest_dir",
        Kind::Path,
        "The directory, or the one file, that the kubelet watches. Detected if not given.",
    ),
    OptionSpec::new("runtime_endpoint", Kind::Text, "The container runtime's socket. Detected if not given."),
    OptionSpec::new(
        "timeout",
        Kind::Seconds,
        "Seconds for the whole run. A rollback gets the same time again.",
    )
    .default("300"),
    OptionSpec::new(
        "stable_for",
        Kind::Seconds,
        "Seconds that new containers must stay up and pass their probes.",
    )
    .default("2"),
    OptionSpec::new(
        "rollback",
        Kind::Bool,
        "Whether to put the old manifest back when the new one fails. Unless set explicitly, not for a changed etcd \
         image, whose data may already be migrated.",
    )
    .default("true"),
    OptionSpec::new("if_running", Kind::Bool, "Whether to leave alone a pod of which no container runs.").default("false"),
    OptionSpec::new("unless_expired", Kind::Bool, "Whether to leave etcd and the API server alone while etcd's certificates have expired.").default("false"),
    OptionSpec::new("except", Kind::List, "Pods to leave alone, although name means them."),
    OptionSpec::new("wait", Kind::Bool, "Whether to wait for proof. The manifests are put in place either way.").default("true"),
    OptionSpec::new(
        "extra_images",
        Kind::List,
        "More images to have present before anything is stopped, such as the next kubelet's sandbox image.",
    ),
    OptionSpec::new(
        "auth_file",
        Kind::Path,
        "Registry credentials in Docker's format. The kubelet's if not given.",
    ),
    OptionSpec::new("pull_timeout", Kind::Seconds, "Seconds for pulling images, beside timeout.")
        .default("600"),
    OptionSpec::new(
        "preflight",
        Kind::Bool,
        "Whether to refuse to stop a pod that lacks an image, a volume or a file to come back with. If not, those are \
         warnings; etcd's quorum is still checked.",
    )
    .default("true"),
    OptionSpec::new(
        "force",
        Kind::Bool,
        "Whether to go ahead although etcd would lose quorum, or a volume, a file or the old image is missing.",
    )
    .default("false"),
    OptionSpec::new(
        "grace_period",
        Kind::Seconds,
        "Seconds that a stopping container gets. Without it, the pod's own grace period; the cluster's sole API \
         server is ended 3 s after it has closed its port.",
    ),
    OptionSpec::new(
        "restart_kubelet",
        Kind::Choice(&["auto", "signal", "never"]),
        "For a kubelet that will not start the wanted manifest: auto restarts its systemd unit, signal sends \
         it SIGTERM for another supervisor to restart it, never leaves it.",
    )
    .default("auto"),
];

const RESULTS: &[ResultSpec] = &[
    ResultSpec::new(
        "pods",
        "list",
        "always",
        "The pods that were handled, in order, each with its name, namespace, manifest, changed, images, \
         old_containers, new_containers, backup, seconds_down and awaits_peers.",
    ),
    ResultSpec::new("rolled_back", "bool", "always", "Whether an old manifest was put back."),
    ResultSpec::new("diff", "list", "diff mode", "Each manifest in the watched directory, before and after.")
        .verbatim(),
];

const EXAMPLES: &str = "\
- name: Restart the API server, and return when it is ready
  static_pod_cycle:
    name: api

- name: Upgrade the API server, or roll back
  static_pod_cycle:
    name: api
    state: started
    content: \"{{ lookup('template', 'apiserver.yaml.j2') }}\"

- name: Turn on audit logging
  static_pod_cycle:
    name: api
    flags:
      audit-policy-file: /etc/kubernetes/audit-policy.yaml
      audit-log-path: /var/log/kubernetes/audit.log
    host_paths: [/etc/kubernetes/audit-policy.yaml, /var/log/kubernetes]

- name: Stop every static pod before a kubelet upgrade
  static_pod_cycle:
    name: all
    state: stopped
    extra_images: [registry.k8s.io/pause:3.10]

- name: Bring them back
  static_pod_cycle:
    name: all
    state: started
";
