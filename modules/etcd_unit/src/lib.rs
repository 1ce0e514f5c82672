//! Restarts an etcd member that systemd runs.

use std::time::Duration;

use etcd::Member;
use node::etcd_unit::{self, Check};
use node::{Host, Overrides};
use serde::Serialize;
use task::{Args, Cause, Deadline, Failure, Kind, Module, OptionSpec, Outcome, ResultSpec, Run, Spec, text};

/// For the last look at the members, and the diagnosis.
const WINDING_UP: Duration = Duration::from_secs(60);

const SPEC: Spec = Spec {
    name: "etcd_unit",
    summary: "Restart an etcd member that systemd runs, when the cluster can spare it",
    description: &[
        "Checks the quorum and takes its turn as static_pod_cycle does, and returns when the member has joined again.",
    ],
    option_groups: &[&[
        OptionSpec::new("timeout", Kind::Seconds, "Seconds for the whole run.").default("300"),
        OptionSpec::new("force", Kind::Bool, "Whether to skip the quorum check and its lock.")
            .default("false"),
        OptionSpec::new(
            "unless_expired",
            Kind::Bool,
            "Whether to leave it alone while its certificates have expired.",
        )
        .default("false"),
    ]],
    mutually_exclusive: &[],
    required_one_of: &[],
    results: &[ResultSpec::new(
        "awaits_peers",
        "bool",
        "always",
        "Whether it runs, and cannot join until other members do.",
    )],
    examples: "- name: Restart this host's member\n  etcd_unit:\n",
};

pub struct EtcdUnit;

pub struct Options {
    timeout: Duration,
    check: Check,
    unless_expired: bool,
}

#[derive(Default, Serialize)]
pub struct Results {
    awaits_peers: bool,
}

impl Module for EtcdUnit {
    const SPEC: &'static Spec = &SPEC;
    type Options = Options;
    type Results = Results;

    fn options(args: &Args) -> Result<Self::Options, Failure> {
        let check = if args.get("force")? { Check::Skipped } else { Check::Quorum };
        Ok(Options { timeout: args.get("timeout")?, check, unless_expired: args.get("unless_expired")? })
    }

    fn time_limit(options: &Options) -> Duration {
        options.timeout + WINDING_UP
    }

    async fn run(Options { timeout, check, unless_expired }: Options, run: &Run) -> Outcome<Results> {
        let (deadline, overrides) = (Deadline::after(timeout), Overrides::default());
        let host = Host::inspect(&overrides);
        if unless_expired
            && let Some(why) = node::certificates::expired_for_etcd(&host, node::Component::Etcd).await
        {
            let msg =
                format!("etcd was left alone, since it would not come back: {why}. Renew its certificates.");
            run.warn(&msg);
            return Outcome { status: Ok(msg), results: Results::default() };
        }
        let restart = async {
            let absent = || {
                Failure::new(
                    Cause::EtcdNotFound,
                    "systemd runs no etcd here. For a static pod, use static_pod_cycle.",
                )
            };
            let mut member = Member::new(
                host.etcd_service().await.ok_or_else(absent)?.settings.etcd(),
                node::sockets::listening,
            );
            etcd_unit::restart(&mut member, check, &host.kubelet.node_name, run, deadline).await
        };
        let outcome = restart.await;
        let results = Results { awaits_peers: outcome.as_ref().is_ok_and(|absent| !absent.is_empty()) };
        let status = match outcome {
            Ok(_) if run.check_mode() => Ok("Would restart etcd.".to_owned()),
            Ok(absent) if absent.is_empty() => Ok("Restarted etcd.".to_owned()),
            Ok(absent) => {
                Ok(format!("Not joined yet, and waiting for the other members: {}.", text::listing(absent)))
            }
            Err(failure) if failure.cause == Cause::Unhealthy => {
                Err(diagnosis::explain(failure, &overrides).await)
            }
            Err(failure) => Err(failure),
        };
        Outcome { status, results }
    }
}
