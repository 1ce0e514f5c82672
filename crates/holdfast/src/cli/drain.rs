//! `holdfast drain` and `holdfast uncordon`: `node_drain` for a person.

use std::process::ExitCode;

use node_drain::NodeDrain;

use super::flags::{Flags, ModuleCommand};
use super::runner::Runner;

/// Cordon a node and evict its pods, or say what keeps them there
#[derive(clap::Args)]
#[command(
    after_help = "Examples:
  holdfast drain --dry-run worker-1
  holdfast drain --delete-emptydir-data --timeout 20m worker-1",
    mut_arg("grace_period", |flag| flag.value_name("TIME").allow_negative_numbers(true))
)]
pub struct Drain {
    /// The node's exact name
    node: String,
    #[command(flatten)]
    flags: Flags<Self>,
    #[command(flatten)]
    runner: Runner,
}

impl ModuleCommand for Drain {
    type Module = NodeDrain;
    const WITHOUT: &[&str] = &["name", "state", "any_cordon"];
}

impl Drain {
    pub fn run(self) -> ExitCode {
        let mut parameters = self.flags.parameters;
        parameters.insert("name".into(), self.node.into());
        self.runner.run::<NodeDrain>("Draining", &parameters)
    }
}

/// Lift the cordon that a drain has set
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  holdfast uncordon worker-1\n  holdfast uncordon --any-cordon worker-1")]
pub struct Uncordon {
    /// The node's exact name
    node: String,
    #[command(flatten)]
    flags: Flags<Self>,
    #[command(flatten)]
    runner: Runner,
}

impl ModuleCommand for Uncordon {
    type Module = NodeDrain;
    const WITHOUT: &[&str] = &[
        "name",
        "state",
        "force",
        "delete_emptydir_data",
        "ignore_daemonsets",
        "grace_period",
        "pod_selector",
        "disable_eviction",
        "wait_for_volumes",
        "wait_for_budgets",
        "check_room",
        "uncordon_on_failure",
    ];
}

impl Uncordon {
    pub fn run(self) -> ExitCode {
        let mut parameters = self.flags.parameters;
        parameters.extend([("name".into(), self.node.into()), ("state".into(), "schedulable".into())]);
        self.runner.run::<NodeDrain>("Lifting the cordon", &parameters)
    }
}
