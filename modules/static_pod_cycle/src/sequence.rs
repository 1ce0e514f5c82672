//! The pods of one run, one after another, and all of them once more at the end.

use node::runtime::retry::LAST_LOOK;
use task::{Cause, Deadline, Failure, text};

use crate::context::Context;
use crate::job::Job;
use crate::options::Goal;
use crate::results::Results;

/// Does the jobs in order. The first failure ends the run.
pub async fn carry_out<'h>(
    jobs: &[Job<'_>],
    context: &'h Context<'h>,
    deadline: Deadline,
    results: &mut Results,
) -> Result<(), Failure> {
    // etcd stops last, but its refusal must come before the API is stopped.
    let asks_first = context.options.goal == Goal::Stopped && jobs.len() > 1;
    let mut guards = Vec::new();
    for job in jobs {
        guards.push(job.quorum_guard(context, asks_first, deadline).await?);
    }
    for (done, (job, quorum)) in jobs.iter().zip(guards).enumerate() {
        let reached =
            || format!("{done} of {} pods were done, and {} was next", jobs.len(), job.target.name());
        let left = deadline.remaining();
        if done > 0 && left.is_zero() {
            return Err(out_of_time(context, reached()));
        }
        // What it was waiting for is not to blame if the other pods left it no time.
        let had_no_chance = jobs.len() > 1 && left < LAST_LOOK.min(context.options.timeout / 4);
        match job.carry_out(context, quorum, deadline, results).await {
            Err(failure) if had_no_chance && is_from_waiting(&failure) && !results.rolled_back => {
                return Err(out_of_time(context, reached()));
            }
            outcome => outcome?,
        }
    }
    if context.options.wait && !context.run.check_mode() {
        recheck(jobs, context, deadline, results).await?;
    }
    Ok(())
}

/// Goes round until every pod has been seen as it should be since the last one that had to be waited for.
async fn recheck(
    jobs: &[Job<'_>],
    context: &Context<'_>,
    deadline: Deadline,
    results: &mut Results,
) -> Result<(), Failure> {
    let mut confirmed = 1;
    for (index, job) in jobs.iter().enumerate().cycle() {
        if confirmed == jobs.len() {
            break;
        }
        if deadline.extended_by(LAST_LOOK).has_passed() {
            return Err(out_of_time(
                context,
                format!("All {} pods were done, but not yet looked at again", jobs.len()),
            ));
        }
        let had_changed = job.recheck(context, deadline, &mut results.pods[index]).await?;
        confirmed = if had_changed { 1 } else { confirmed + 1 };
    }
    Ok(())
}

fn is_from_waiting(failure: &Failure) -> bool {
    matches!(failure.cause, Cause::StopTimeout | Cause::KubeletStuck | Cause::ProbeFailed)
}

fn out_of_time(context: &Context<'_>, state: String) -> Failure {
    let timeout = text::duration(context.options.timeout);
    Failure::new(
        Cause::TimedOut,
        format!("{state} when the {timeout} were up. Raise timeout, or name fewer pods."),
    )
}
