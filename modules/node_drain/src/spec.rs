//! The module's options, results and examples.

use cluster::{CONNECTION_OPTIONS, SERVER_RESULT};
use task::{Kind, OptionSpec, ResultSpec, Spec};

pub const SPEC: Spec = Spec {
    name: "node_drain",
    summary: "Cordon a node and evict its pods, or lift that cordon",
    description: &[
        "Names every pod that can never leave before it cordons the node. It then evicts the others within their \
         disruption budgets, and returns when a fresh list shows none. At the deadline it says why each one stayed.",
        "It marks its cordon, and lifts no other unless it is asked to. Check mode is the test before the cordon.",
    ],
    option_groups: &[OPTIONS, CONNECTION_OPTIONS],
    mutually_exclusive: &[],
    required_one_of: &[],
    results: &[
        ResultSpec::new(
            "pods",
            "list",
            "always",
            "Each pod's namespace, name, state (evicted, skipped, refused or remaining) and reason.",
        ),
        ResultSpec::new(
            "evicted",
            "list",
            "always",
            "The pods that left, or in check mode would, as namespace/name.",
        ),
        ResultSpec::new(
            "cordoned",
            "bool",
            "always",
            "Whether the node is cordoned now, or null if that is not known.",
        ),
        ResultSpec::new("was_cordoned", "bool", "always", "The same before the run."),
        SERVER_RESULT,
    ],
    examples: "- name: Drain a node\n  node_drain:\n    name: worker-1\n    delete_emptydir_data: true\n\n\
               - name: Put it back to work\n  node_drain:\n    name: worker-1\n    state: schedulable\n",
};

const fn switch(name: &'static str, help: &'static str) -> OptionSpec {
    OptionSpec::new(name, Kind::Bool, help).default("false")
}

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("name", Kind::Text, "The node's exact name.").required(),
    OptionSpec::new(
        "state",
        Kind::Choice(&["drained", "cordoned", "schedulable"]),
        "What the node is to be.",
    )
    .default("drained"),
    OptionSpec::new("timeout", Kind::Seconds, "Seconds for the whole run.").default("600"),
    switch("force", "Whether to evict pods that no controller will replace."),
    switch("delete_emptydir_data", "Whether to evict pods with an emptyDir volume, whose data is then lost.")
        .aliases(&["delete_local_data"]),
    switch("ignore_daemonsets", "Whether to go on beside DaemonSets' pods, which are never evicted.")
        .default("true"),
    OptionSpec::new(
        "grace_period",
        Kind::Text,
        "Seconds that each pod gets to end. By default, or with -1, its own.",
    ),
    OptionSpec::new(
        "pod_selector",
        Kind::Text,
        "A label selector, such as app=web. Other pods are left alone.",
    ),
    switch("disable_eviction", "Whether to delete the pods, whatever their disruption budgets say."),
    switch("wait_for_volumes", "Whether to wait until the evicted pods' volumes have detached."),
    switch(
        "wait_for_budgets",
        "Whether to cordon and wait although a budget allows no eviction, for an operator that relaxes it then.",
    ),
    switch("check_room", "Whether to refuse when a budget needs replacements that no other node would take."),
    switch("uncordon_on_failure", "Whether to lift the cordon that this run set, if the drain fails.")
        .default("true"),
    switch("any_cordon", "Whether to lift a cordon that someone else set."),
    OptionSpec::new(
        "owner",
        Kind::Text,
        "A name to mark the cordon with. Given it, only a cordon so marked is lifted.",
    ),
];
