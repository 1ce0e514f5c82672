//! Riding out a container runtime that is being restarted.

use std::time::Duration;

use super::types::{self as runtime, RuntimeError};
use task::{Cause, Deadline, Failure, Run};

/// How long a look may take past the deadline, so that a failure is named by what is true then.
pub const LAST_LOOK: Duration = Duration::from_secs(3);
/// A runtime takes a second or more to restart.
const RUNTIME_RETRY: Duration = Duration::from_millis(250);

/// Asks until the runtime answers.
pub async fn ask_runtime<T>(
    deadline: Deadline,
    run: &Run,
    mut ask: impl AsyncFnMut() -> runtime::Result<T>,
) -> Result<T, Failure> {
    let is_late = deadline.has_passed();
    loop {
        let after = deadline.remaining() + LAST_LOOK;
        match Deadline::after(after)
            .bound(ask())
            .await
            .unwrap_or(Err(RuntimeError::Timeout { call: "a call", after }))
        {
            Ok(answer) => return Ok(answer),
            // The runtime was given no time to answer in.
            Err(RuntimeError::Timeout { .. }) if is_late => return Err(out_of_time()),
            Err(error) if deadline.has_passed() => return Err(runtime_unreachable(&error)),
            Err(_) => run.progress("container runtime", "not answering"),
        }
        deadline.sleep(RUNTIME_RETRY).await;
    }
}

fn out_of_time() -> Failure {
    let msg = "timeout ran out before every pod had been looked at. Raise it, or name fewer pods.";
    Failure::new(Cause::TimedOut, msg)
}

pub fn runtime_unreachable(error: &RuntimeError) -> Failure {
    let msg = format!(
        "The pods cannot be seen: {error}. Start the runtime, or name its socket in runtime_endpoint."
    );
    Failure::new(Cause::RuntimeUnreachable, msg)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_runtime_that_had_time_to_answer_is_blamed() {
        let silent = RuntimeError::Timeout { call: "a list", after: Duration::ZERO };
        let gone = RuntimeError::Unreachable { endpoint: "socket".into(), reason: "refused".into() };
        for (time, error, cause) in [
            (Duration::ZERO, &silent, Cause::TimedOut),
            (Duration::ZERO, &gone, Cause::RuntimeUnreachable),
            (Duration::from_secs(1), &silent, Cause::RuntimeUnreachable),
        ] {
            let run = Run::new(task::Mode::default());
            let failure = ask_runtime::<()>(Deadline::after(time), &run, async || Err(error.clone())).await;
            assert_eq!(failure.unwrap_err().cause, cause, "{error} with {time:?} left");
        }
    }
}
