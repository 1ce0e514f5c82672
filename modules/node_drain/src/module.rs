//! A whole run, in each of the three states.

use std::time::Duration;

use cluster::Client;
use task::{Args, Deadline, Failure, Module, Outcome, Run, Spec, text};

use crate::cordon::{Cordon, Mark};
use crate::drain::{Drain, EXPLAINING};
use crate::objects::Node;
use crate::options::{Options, State};
use crate::owners::Owners;
use crate::results::Results;
use crate::spec::SPEC;
use crate::watches::Watches;

/// For lifting the cordon after a failure.
const UNDOING: Duration = Duration::from_secs(5);

pub struct NodeDrain;

impl Module for NodeDrain {
    const SPEC: &'static Spec = &SPEC;
    type Options = Options;
    type Results = Results;

    fn options(args: &Args) -> Result<Options, Failure> {
        Options::new(args)
    }

    fn time_limit(options: &Options) -> Duration {
        options.timeout + EXPLAINING + UNDOING + diagnosis::TIME_LIMIT
    }

    async fn run(options: Options, run: &Run) -> Outcome<Results> {
        let mut results = Results::default();
        let status = match bring_about(&options, run, &mut results).await {
            Err(failure) => Err(diagnosis::explain_outage(failure, &options.connection, &[]).await),
            done => done,
        };
        Outcome { status, results }
    }
}

async fn bring_about(options: &Options, run: &Run, results: &mut Results) -> Result<String, Failure> {
    let (deadline, name) = (Deadline::after(options.timeout), &options.name);
    let client = &Client::new(&options.connection, deadline.extended_by(EXPLAINING + UNDOING))?;
    results.server = Some(client.server().to_string());
    let cordon = Cordon { client, name, run };
    let node = cordon.read(deadline).await?;
    let was_cordoned = node.spec.unschedulable;
    (results.was_cordoned, results.cordoned) = (Some(was_cordoned), Some(was_cordoned));
    match options.state {
        State::Schedulable => uncordon(options, &cordon, &node, deadline, results).await,
        State::Cordoned if was_cordoned => Ok(format!("{name} is already cordoned.")),
        State::Cordoned if run.check_mode() => {
            run.mark_changed();
            Ok(format!("Would cordon {name}."))
        }
        State::Cordoned => {
            results.cordoned = None;
            results.cordoned =
                Some(cordon.set(&Mark::new(options.owner.clone()), deadline).await?.spec.unschedulable);
            Ok(format!("Cordoned {name}."))
        }
        State::Drained => {
            let watches = &Watches::new();
            let work = Drain { options, client, run, watches, deadline };
            tokio::select! {
                status = drain(&work, &cordon, results) => status,
                () = watches.run(client, options) => unreachable!("the watches never end"),
            }
        }
    }
}

async fn drain(work: &Drain<'_>, cordon: &Cordon<'_>, results: &mut Results) -> Result<String, Failure> {
    let (options, run, name) = (work.options, work.run, cordon.name);
    let mut owners = Owners::default();
    let leaving = work.test(&mut owners, results).await?;
    let is_done = leaving == 0 && results.was_cordoned == Some(true);
    if run.check_mode() && !is_done {
        run.mark_changed();
        return Ok(format!("{name} can be drained, of {}.", text::count(leaving, "pod")));
    }
    if !run.check_mode() {
        let mark = Mark::new(options.owner.clone());
        let drained = async {
            results.cordoned = None;
            results.cordoned = Some(cordon.set(&mark, work.deadline).await?.spec.unschedulable);
            work.evict(&mut owners, results).await
        };
        if let Err(mut failure) = drained.await {
            failure.msg += &after_failure(options, cordon, &mark, results).await;
            return Err(failure);
        }
    }
    Ok(match results.evicted.len() {
        0 if !run.changed() => format!("{name} is already drained."),
        evicted => format!("Drained {name}, of {}.", text::count(evicted, "pod")),
    })
}

/// Returns a sentence on the state in which the node is left.
async fn after_failure(options: &Options, cordon: &Cordon<'_>, mark: &Mark, results: &mut Results) -> String {
    let is_own = |node: &Node| options.uncordon_on_failure && Mark::of(node).as_ref() == Some(mark);
    let limit = Deadline::after(UNDOING);
    let node = limit.bound(cordon.lift(limit, is_own)).await.and_then(Result::ok);
    results.cordoned = node.map(|node| node.spec.unschedulable);
    match results.cordoned {
        Some(true) => " The node stays cordoned.".into(),
        Some(false) => " The node is schedulable.".into(),
        None => format!(" The node may be cordoned still; `holdfast uncordon {}` lifts that.", cordon.name),
    }
}

async fn uncordon(
    options: &Options,
    cordon: &Cordon<'_>,
    node: &Node,
    deadline: Deadline,
    results: &mut Results,
) -> Result<String, Failure> {
    let (name, run) = (cordon.name, cordon.run);
    let is_own = |mark: Mark| options.owner.is_none() || mark.owner == options.owner;
    let may_lift = |node: &Node| options.any_cordon || Mark::of(node).is_some_and(is_own);
    let stays = if run.check_mode() {
        node.spec.unschedulable && !may_lift(node)
    } else {
        results.cordoned = None;
        *results.cordoned.insert(cordon.lift(deadline, may_lift).await?.spec.unschedulable)
    };
    if stays {
        let msg = format!("{name} stays cordoned, since someone else set that cordon. any_cordon lifts it.");
        run.warn(&msg);
        return Ok(msg);
    }
    if !node.spec.unschedulable {
        return Ok(format!("{name} is already schedulable."));
    }
    run.mark_changed();
    Ok(if run.check_mode() { format!("Would uncordon {name}.") } else { format!("Uncordoned {name}.") })
}
