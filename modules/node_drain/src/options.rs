//! The options as validated types.

use std::time::Duration;

use cluster::ConnectionOptions;
use task::{Args, Failure, text};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Drained,
    Cordoned,
    Schedulable,
}

#[derive(Debug, Default)]
pub struct Options {
    pub(crate) connection: ConnectionOptions,
    pub(crate) name: String,
    pub(crate) state: State,
    pub(crate) timeout: Duration,
    pub(crate) force: bool,
    pub(crate) delete_emptydir_data: bool,
    pub(crate) ignore_daemonsets: bool,
    pub(crate) grace_period: Option<u64>,
    pub(crate) pod_selector: Option<String>,
    pub(crate) disable_eviction: bool,
    pub(crate) wait_for_volumes: bool,
    pub(crate) wait_for_budgets: bool,
    pub(crate) check_room: bool,
    pub(crate) uncordon_on_failure: bool,
    pub(crate) any_cordon: bool,
    pub(crate) owner: Option<String>,
}

impl Options {
    pub(crate) fn new(args: &Args) -> Result<Self, Failure> {
        let options = Self {
            connection: ConnectionOptions::from_args(args)?,
            name: args.get("name")?,
            state: match args.get::<String>("state")?.as_str() {
                "cordoned" => State::Cordoned,
                "schedulable" => State::Schedulable,
                _ => State::Drained,
            },
            timeout: args.get("timeout")?,
            force: args.get("force")?,
            delete_emptydir_data: args.get("delete_emptydir_data")?,
            ignore_daemonsets: args.get("ignore_daemonsets")?,
            grace_period: grace_period(args)?,
            pod_selector: args.optional("pod_selector"),
            disable_eviction: args.get("disable_eviction")?,
            wait_for_volumes: args.get("wait_for_volumes")?,
            wait_for_budgets: args.get("wait_for_budgets")?,
            check_room: args.get("check_room")?,
            uncordon_on_failure: args.get("uncordon_on_failure")?,
            any_cordon: args.get("any_cordon")?,
            owner: args.optional("owner"),
        };
        if !cluster::path::is_object_name(&options.name) {
            let name = text::excerpt(&options.name, 100);
            let msg = format!("name must be one node's name, as `kubectl get nodes` shows it, and is {name}");
            return Err(Failure::invalid_options(msg));
        }
        if options.timeout.is_zero() {
            let msg = "timeout must not be 0. To kubectl that means for ever; give a time, such as 24h";
            return Err(Failure::invalid_options(msg));
        }
        Ok(options)
    }
}

/// To kubectl, a negative one is the pod's own.
fn grace_period(args: &Args) -> Result<Option<u64>, Failure> {
    let given: Option<String> = args.optional("grace_period");
    let given = given.filter(|given| !given.trim().parse::<i64>().is_ok_and(i64::is_negative));
    let time = given.map(|given| task::parse_time("grace_period", &given)).transpose()?;
    // 0 kills at once, so a fraction must not become that.
    Ok(time.map(|time| time.as_secs_f64().ceil() as u64))
}
