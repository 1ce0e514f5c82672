//! The pods that `if_running` and `unless_expired` take out of a run.

use node::Host;
use node::certificates::expired_for_etcd;
use task::{Deadline, Failure};

use crate::context::Context;
use crate::job::Job;

pub async fn apply<'a>(
    jobs: Vec<Job<'a>>,
    context: &Context<'_>,
    deadline: Deadline,
) -> Result<Vec<Job<'a>>, Failure> {
    let (options, run, mut kept) = (context.options, context.run, Vec::new());
    for job in jobs {
        let name = job.target.name();
        // An unfinished change is this module's own, and has to be proved or rolled back.
        if options.if_running && job.saved.is_none() && !job.look(context, deadline).await?.anything_runs() {
            run.progress(name, "not running, and left alone");
        } else if let Some(component) =
            job.target.wanted.manifest.component().filter(|_| options.unless_expired)
            && let Some(why) = expired_for_etcd(&Host::inspect(&options.overrides()), component).await
        {
            run.warn(format!(
                "{name} was left alone, since it would not come back: {why}. Renew etcd's certificates."
            ));
        } else {
            kept.push(job);
        }
    }
    Ok(kept)
}
