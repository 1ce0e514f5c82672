//! One host's steps in the upgrade of a kubeadm cluster.

mod escort;
mod kubeadm;
mod kubelet;
mod losses;
mod options;
mod preparation;
mod record;
mod resumption;
mod site;
mod spec;
mod upgrade;

use std::time::Duration;

use cluster::Version;
use serde::Serialize;
use task::{Args, Deadline, Failure, Module, Outcome, Run, Spec};

use self::kubeadm::Kubeadm;
use self::options::{Options, State};
use self::record::Record;
use self::site::Site;

/// Both it and kubeadm move manifests, so they take turns.
const LOCK: &str = "static_pod_cycle";

pub struct KubeadmUpgrade;

#[derive(Default, Serialize)]
pub struct Results {
    is_under_way: bool,
    #[serde(flatten)]
    needs: Option<Needs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_images: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    restarted_at: Option<i64>,
}

#[derive(Serialize)]
struct Needs {
    needs_kubeadm: bool,
    has_kubeadm: bool,
    needs_kubelet: bool,
    has_kubelet: bool,
}

impl Module for KubeadmUpgrade {
    const SPEC: &'static Spec = &spec::SPEC;
    type Options = Options;
    type Results = Results;

    fn options(args: &Args) -> Result<Options, Failure> {
        Options::new(args)
    }

    fn time_limit(options: &Options) -> Duration {
        options.timeout + 2 * options.pulling.pull_timeout + upgrade::ROLLING_BACK + 2 * diagnosis::TIME_LIMIT
    }

    async fn run(options: Options, run: &Run) -> Outcome<Results> {
        let mut results = Results::default();
        let mut status = step(&options, run, &mut results).await;
        if let (Err(failure), Some(snapshot)) = (&mut status, &options.snapshot) {
            failure.msg += &format!(" The snapshot from before is {snapshot}.");
        }
        Outcome { status, results }
    }
}

async fn step(options: &Options, run: &Run, results: &mut Results) -> Result<String, Failure> {
    let (deadline, target) = (Deadline::after(options.timeout), options.target);
    let lock = if run.check_mode() { None } else { Some(task::lock::acquire(LOCK, deadline, run).await?) };
    if options.state == State::Resumed {
        resumption::restore_moved_manifest(&options.overrides, run)?;
    }
    let site = Site::inspect(options, run, deadline)?;
    results.is_under_way = site.record.is_some();
    match options.state {
        State::Resumed => Ok(format!(
            "The upgrade to {target} is {}under way here.",
            if results.is_under_way { "" } else { "not " }
        )),
        State::Inspected => {
            let (needs_kubeadm, needs_kubelet) =
                (site.command().await?.is_some(), site.needs_kubelet().await);
            let has_kubeadm = Kubeadm::find(target).await.is_ok();
            let has_kubelet = site.host.kubelet.installed_version().await.and_then(|it| Version::parse(&it))
                == Some(target);
            results.needs = Some(Needs { needs_kubeadm, needs_kubelet, has_kubeadm, has_kubelet });
            Ok(format!(
                "This host is {}at {target}.",
                if needs_kubeadm || needs_kubelet { "not " } else { "" }
            ))
        }
        State::Prepared => {
            results.node_images = Some(preparation::prepare(&site).await?);
            Ok(format!("This host is ready for {target}."))
        }
        State::Upgraded => upgrade::upgrade(&site, lock.as_ref()).await,
        State::KubeletRestarted if run.check_mode() => {
            run.mark_changed();
            Ok("Would restart the kubelet.".into())
        }
        State::KubeletRestarted => {
            results.restarted_at = Some(kubelet::restart(&site).await?);
            Ok(format!("The kubelet runs {target}."))
        }
        State::Finished => {
            if std::mem::take(&mut results.is_under_way) {
                run.mark_changed();
                lock.map(|_| Record::remove()).transpose()?;
            }
            Ok(format!("The upgrade to {target} is finished here."))
        }
    }
}
