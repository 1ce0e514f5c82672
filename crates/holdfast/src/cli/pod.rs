//! `holdfast pod`: `static_pod_cycle` for a person.

use std::process::ExitCode;

use static_pod_cycle::{EDITS, StaticPodCycle};
use task::Failure;

use super::flags::{Flags, ModuleCommand};
use super::pod_list::List;
use super::runner::Runner;

/// Restart, stop, start, edit or list this host's static pods
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  holdfast pod list\n  holdfast pod restart api")]
pub enum Pod {
    /// Restart or upgrade static pods, and return when the new containers pass their probes
    #[command(after_help = "Examples:
  holdfast pod restart api controllers
  holdfast pod restart api --src /root/apiserver.yaml --dry-run")]
    Restart(Cycle<Starting>),
    /// Park the manifests of static pods, and return when their containers have stopped
    #[command(after_help = "Examples:\n  holdfast pod stop all --extra-images registry.k8s.io/pause:3.10")]
    Stop(Cycle<Stopping>),
    /// Bring static pods back, or bring one to a new manifest; what already runs is left alone
    #[command(
        after_help = "Examples:\n  holdfast pod start all\n  holdfast pod start etcd --src /root/etcd.yaml"
    )]
    Start(Cycle<Starting>),
    /// Edit a static pod's image, flags or host paths in place; prove the new pod, or roll back
    #[command(after_help = "Examples:
  holdfast pod set api --flag v=4 --flag profiling- --dry-run
  holdfast pod set scheduler --image registry.k8s.io/kube-scheduler:v1.34.3
  holdfast pod set api --flag audit-log-path=/var/log/audit/api.log --host-paths /var/log/audit")]
    Set(Cycle<Setting>),
    List(List),
}

#[derive(clap::Args)]
pub struct Cycle<C: ModuleCommand> {
    /// Pod names, components (api, controllers, etcd), manifests' file names, or all
    #[arg(value_name = "POD", required = true, value_delimiter = ',')]
    pods: Vec<String>,
    #[command(flatten)]
    flags: Flags<C>,
    #[command(flatten)]
    runner: Runner,
}

pub struct Starting;

impl ModuleCommand for Starting {
    type Module = StaticPodCycle;
    const WITHOUT: &[&str] = &["name", "state", "content"];
}

pub struct Setting;

impl ModuleCommand for Setting {
    type Module = StaticPodCycle;
    const WITHOUT: &[&str] = &["name", "state", "content", "src", "except"];
}

pub struct Stopping;

impl ModuleCommand for Stopping {
    type Module = StaticPodCycle;
    const WITHOUT: &[&str] = &[
        "name",
        "state",
        "content",
        "src",
        "image",
        "all_containers",
        "flags",
        "host_paths",
        "rollback",
        "restart_kubelet",
    ];
}

impl Pod {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        Ok(match self {
            Self::Restart(cycle) => cycle.run("restarted", "Restarting"),
            Self::Stop(cycle) => cycle.run("stopped", "Stopping"),
            Self::Start(cycle) => cycle.run("started", "Starting"),
            Self::Set(cycle) if EDITS.iter().any(|edit| cycle.flags.parameters.contains_key(*edit)) => {
                cycle.run("started", "Editing")
            }
            Self::Set(_) => Err(Failure::invalid_options("Give --image, --flag or --host-paths."))?,
            Self::List(list) => list.run()?,
        })
    }
}

impl<C: ModuleCommand> Cycle<C> {
    fn run(self, state: &str, doing: &str) -> ExitCode {
        let mut parameters = self.flags.parameters;
        parameters.insert("name".into(), self.pods.into());
        parameters.insert("state".into(), state.into());
        self.runner.run::<C::Module>(&format!("{doing} static pods"), &parameters)
    }
}
