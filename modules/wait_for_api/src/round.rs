//! One round of checks, on one new connection.

use std::time::{Duration, Instant};

use cluster::{ApiError, Client, health};
use futures_util::{StreamExt, stream};
use task::{Cause, text};

use crate::options::Options;
use crate::{apis, readiness, since};

/// Requests under way at once.
const CONCURRENCY: usize = 8;

/// What a round has proved, also when a later check failed.
#[derive(Debug, Default)]
pub(crate) struct Proof {
    pub checks: Vec<String>,
    /// How many groups, nodes and pods were asked for.
    pub objects: usize,
    /// How long the health checks and the read from etcd took.
    pub latency: Duration,
}

/// The checks that pass on a working API without anybody's doing.
pub(crate) async fn check_server(
    client: &Client,
    options: &Options,
    proof: &mut Proof,
) -> Result<(), ApiError> {
    client.reconnect().await?;
    proof.checks.push("connection".into());
    let began = Instant::now();
    proof.checks.extend(health::check(client).await?.iter().map(|endpoint| endpoint.to_string()));
    if client.kubeconfig().is_some() {
        health::read_storage(client).await?;
        proof.checks.push("storage".into());
    }
    proof.latency = began.elapsed();
    if !options.apis.is_empty() {
        // The two lists cost the server more than any one object.
        proof.objects += 20;
        let served = apis::check(client, &options.apis).await?;
        proof.objects += served;
        proof.checks.push(text::count(served, "API"));
    }
    Ok(())
}

/// The checks that wait for the effect of an earlier task.
pub(crate) async fn check_effects(
    client: &Client,
    options: &Options,
    proof: &mut Proof,
) -> Result<(), ApiError> {
    let Options { nodes, pods, .. } = options;
    proof.objects += nodes.len() * 2 + pods.len();
    if let Some(time) = options.process_since() {
        // Writing out its metrics costs the server as much as a hundred objects.
        proof.objects += 100;
        since::check_process(client, time).await?;
        proof.checks.push("restarted".into());
    }
    if !nodes.is_empty() {
        check_each(nodes.iter().map(|node| readiness::check_node(client, node, options.since))).await?;
        proof.checks.push(text::count(nodes.len(), "node"));
    }
    if !pods.is_empty() {
        check_each(pods.iter().map(|pod| readiness::check_pod(client, pod, options.since))).await?;
        proof.checks.push(text::count(pods.len(), "pod"));
    }
    Ok(())
}

pub(crate) async fn check_stopped(client: &Client, proof: &mut Proof) -> Result<(), ApiError> {
    let still_there = |how: String| {
        let problem = format!("Something still answers at {}{how}", client.server());
        ApiError::new(
            Cause::NotStopped,
            problem,
            "Stop it; behind a load balancer, name the one master as host.",
        )
    };
    match client.knock().await {
        Ok(()) => Err(still_there(String::new())),
        // An attempt that the deadline cut short shows nothing.
        Err(error)
            if error.timed_out() && client.deadline().has_passed() && error.shows_nothing_answers() =>
        {
            Err(error)
        }
        Err(error) if error.shows_nothing_answers() => {
            proof.checks.push("stopped".into());
            Ok(())
        }
        Err(error) if matches!(error.cause(), Cause::Dns | Cause::Proxy) => Err(error),
        Err(error) => Err(still_there(format!(" ({error})"))),
    }
}

/// Runs all the checks. The first failure gives the cause, and the others of that cause join it.
pub(crate) async fn check_each(
    checks: impl Iterator<Item = impl Future<Output = Result<(), ApiError>>>,
) -> Result<(), ApiError> {
    let results: Vec<_> = stream::iter(checks).buffered(CONCURRENCY).collect().await;
    let mut errors = results.into_iter().filter_map(Result::err);
    let Some(first) = errors.next() else { return Ok(()) };
    let mut problems = vec![first.to_string()];
    problems.extend(errors.filter(|error| error.cause() == first.cause()).map(|error| error.to_string()));
    problems.dedup();
    if problems.len() == 1 {
        return Err(first);
    }
    let (cause, remedy) = (first.cause(), first.remedy().to_owned());
    Err(first.reworded(cause, text::listing(&problems), remedy).with_evidence(problems))
}
