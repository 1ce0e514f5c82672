//! Holds a cluster's versions, or a change of them, to Kubernetes' skew policy.

mod images;
mod policy;
mod spec;

use std::collections::BTreeMap;
use std::time::Duration;

use cluster::versions::{NodeVersions, Versions};
use cluster::{Client, ConnectionOptions, Version, retry};
use node::Overrides;
use serde::Serialize;
use task::{Args, Cause, Deadline, Failure, Module, Outcome, Run, Spec, text};

const RETRY: Duration = Duration::from_secs(1);
/// For a last look at the cluster, or for the kubelet to tell its version.
const MARGIN: Duration = Duration::from_secs(15);

pub struct VersionSkew;

pub struct Options {
    connection: ConnectionOptions,
    target: Option<Version>,
    must_be_reached: bool,
    nodes: Vec<String>,
    images: Option<Vec<(String, Vec<String>)>>,
    overrides: Overrides,
    timeout: Duration,
}

#[derive(Default, Serialize)]
pub struct Results {
    configured: Option<Version>,
    nodes: BTreeMap<String, NodeVersions>,
}

impl Module for VersionSkew {
    const SPEC: &'static Spec = &spec::SPEC;
    type Options = Options;
    type Results = Results;

    fn options(args: &Args) -> Result<Options, Failure> {
        let target = args.optional::<String>("version").map(|text| Version::target(&text)).transpose()?;
        let must_be_reached = args.get::<String>("state")? == "reached";
        if must_be_reached && target.is_none() {
            return Err(Failure::invalid_options(
                "state is reached but all of the following are missing: version",
            ));
        }
        Ok(Options {
            connection: ConnectionOptions::from_args(args)?,
            target,
            must_be_reached,
            nodes: args.list("nodes"),
            images: args.optional("images"),
            overrides: Overrides { manifest_dir: args.optional("manifest_dir"), ..Overrides::default() },
            timeout: args.get("timeout")?,
        })
    }

    fn time_limit(options: &Options) -> Duration {
        options.timeout + MARGIN + diagnosis::TIME_LIMIT
    }

    async fn run(options: Options, run: &Run) -> Outcome<Results> {
        let mut versions = Versions::default();
        let status = match &options.images {
            Some(images) => {
                images::judge(images, &options.overrides, &options.connection, run, &mut versions).await
            }
            None => match look(&options, run, &mut versions).await {
                Err(failure) => Err(diagnosis::explain_outage(failure, &options.connection, &[]).await),
                done => done,
            },
        };
        Outcome { status, results: Results { configured: versions.configured, nodes: versions.nodes } }
    }
}

async fn look(options: &Options, run: &Run, versions: &mut Versions) -> Result<String, Failure> {
    let deadline = Deadline::after(options.timeout);
    let client = Client::new(&options.connection, deadline.extended_by(MARGIN))?;
    loop {
        let read = retry::until(deadline, run, async || Versions::read(&client).await).await;
        *versions = read.map_err(|error| error.to_failure())?;
        if let Some(name) = options.nodes.iter().find(|name| !versions.nodes.contains_key(*name)) {
            let (name, known) = (text::excerpt(name, 100), text::listing(versions.nodes.keys()));
            return Err(Failure::new(
                Cause::NodeNotFound,
                format!("The cluster has no node named {name}, only {known}."),
            ));
        }
        match options.target {
            None => return judge_present(versions),
            Some(target) if !options.must_be_reached => return judge_upgrade(options, versions, target, run),
            Some(target) => match judge_reached(options, versions, target) {
                Err(_) if !deadline.has_passed() => deadline.sleep(RETRY).await,
                status => return status,
            },
        }
    }
}

fn judge_present(versions: &Versions) -> Result<String, Failure> {
    let mut problems = policy::violations(versions);
    let servers = Vec::from_iter(versions.nodes.values().filter_map(|node| node.api));
    let stale = versions.configured.filter(|configured| !servers.is_empty() && !servers.contains(configured));
    problems.extend(stale.map(|configured| {
        format!("kubeadm's configuration says {configured}, which no API server runs, and `kubeadm upgrade node` would go by it")
    }));
    if problems.is_empty() {
        return Ok(format!(
            "The versions of {} are within the skew policy.",
            text::count(versions.nodes.len(), "node")
        ));
    }
    let msg = format!("The versions do not fit: {}. Upgrade what is behind.", text::listing(problems));
    Err(Failure::new(Cause::VersionSkew, msg))
}

fn judge_upgrade(
    options: &Options,
    versions: &Versions,
    target: Version,
    run: &Run,
) -> Result<String, Failure> {
    let refuse = |why: String| {
        Err(Failure::new(Cause::VersionSkew, format!("The cluster cannot go to {target}: {why}")))
    };
    let problems = policy::against_upgrade(versions, target);
    if !problems.is_empty() {
        return refuse(format!(
            "{}. Upgrade all of it one minor release at a time.",
            text::listing(problems)
        ));
    }
    let left_out = Vec::from_iter(versions.nodes.iter().filter(|(name, _)| !options.includes(name)));
    let is_behind = |node: &NodeVersions| node.is_master && node.api.or(versions.configured) != Some(target);
    let masters = text::listing(left_out.iter().filter(|(_, node)| is_behind(node)).map(|(name, _)| name));
    if !masters.is_empty() {
        return refuse(format!("every API server comes before any kubelet, and this leaves out {masters}."));
    }
    let staying =
        text::listing(left_out.iter().filter(|(_, node)| node.kubelet != Some(target)).map(|(name, _)| name));
    if !staying.is_empty() {
        run.warn(format!("These nodes are left out, and keep their versions: {staying}."));
    }
    Ok(format!("The skew policy allows the step to {target}."))
}

fn judge_reached(options: &Options, versions: &Versions, target: Version) -> Result<String, Failure> {
    let configured = versions.configured.filter(|configured| *configured != target);
    let configured = configured.map(|configured| format!("kubeadm's configuration is at {configured}"));
    let short = |(name, node): (&String, &NodeVersions)| policy::short_of(name, node, target);
    let named = versions.nodes.iter().filter(|(name, _)| options.includes(name));
    let problems = text::listing(configured.into_iter().chain(named.flat_map(short)));
    if !problems.is_empty() {
        return Err(Failure::new(Cause::VersionMismatch, format!("Not all is at {target}: {problems}.")));
    }
    let others =
        text::listing(versions.nodes.iter().filter(|node| !short(*node).is_empty()).map(|(name, _)| name));
    Ok(match others.is_empty() {
        true => format!("The whole cluster is at {target}."),
        false => format!("The named nodes are at {target}, and these are not: {others}."),
    })
}

impl Options {
    fn includes(&self, name: &String) -> bool {
        self.nodes.is_empty() || self.nodes.contains(name)
    }
}
