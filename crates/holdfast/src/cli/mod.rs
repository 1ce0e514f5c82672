//! The command line.

mod adopt;
mod approve;
mod certs;
mod doctor;
mod drain;
mod etcd;
mod exit;
mod flags;
mod install;
mod module_docs;
mod output;
pub mod panic;
mod pod;
mod pod_list;
mod progress;
mod rejoin;
mod runner;
mod steps;
mod table;
mod wait;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};
use task::debug_log::{self, Echo};

use self::exit::exit_code;
pub use self::runner::Runner;

/// Dependable steps for installing, upgrading and scaling OpenShift and Kubernetes control planes.
#[derive(Parser)]
#[command(name = "holdfast", version = task::version(), max_term_width = 100, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print each request and decision on standard error, with its time
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 100)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    Approve(approve::Approve),
    Wait(wait::Wait),
    #[command(subcommand)]
    Pod(pod::Pod),
    #[command(subcommand)]
    Certs(certs::Certs),
    #[command(subcommand)]
    Etcd(etcd::Etcd),
    Drain(drain::Drain),
    Uncordon(drain::Uncordon),
    Doctor(doctor::Doctor),
    Install(install::Install),
    Adopt(adopt::Adopt),
    #[command(hide = true)]
    ModuleDocs(module_docs::ModuleDocs),
    /// Print a shell's completion script
    #[command(after_help = "Examples:\n  holdfast completions bash > /etc/bash_completion.d/holdfast")]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    exit_code(dispatch(start(std::env::args_os())))
}

/// Reads the command line, and sets up what every command shares.
fn start(arguments: impl IntoIterator<Item = OsString>) -> Command {
    let matches = Cli::command().get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut commands = std::iter::successors(Some(&matches), |parent| Some(parent.subcommand()?.1));
    if commands.any(|command| matches!(command.try_get_one("json"), Ok(Some(&true)))) {
        panic::report_as_failure(true);
    }
    if cli.verbose > 0 {
        debug_log::start(Echo::Stderr);
        log::debug!("holdfast {}", task::version());
    }
    cli.command
}

fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Approve(command) => Ok(command.run()),
        Command::Wait(command) => Ok(command.run()),
        Command::Pod(command) => command.run(),
        Command::Certs(command) => command.run(),
        Command::Etcd(command) => command.run(),
        Command::Drain(command) => Ok(command.run()),
        Command::Uncordon(command) => Ok(command.run()),
        Command::Doctor(command) => command.run(),
        Command::Install(command) => command.run(),
        Command::Adopt(command) => command.run(),
        Command::ModuleDocs(command) => command.run(),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "holdfast", &mut script);
    std::io::Write::write_all(&mut std::io::stdout(), &script)?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests;
