//! The command line. It exits 0 on a result, 1 on a failure and 2 on bad usage.

mod daemon;
mod man;
pub mod terminal;
mod tools;
mod watch;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command};
use clap_complete::Shell;
use dapmcp_daemon::tools::table::TOOLS;
use dapmcp_protocol::paths::Home;

use crate::flags::Flags;
use crate::{complain, relay};

const EXAMPLES: &str = "\
Examples:
  dapmcp at orders.py:7 --eval total
  dapmcp launch --break 'orders.py:7 if i == 3' -- python3 orders.py
  dapmcp step over

Exit codes: 0 a result, 1 a failure, 2 bad usage, 3 from `daemon status` when none runs.
With no command, and not on a terminal, dapmcp serves MCP on stdin and stdout.";

pub fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).help(help).action(ArgAction::SetTrue)
}

fn command() -> Command {
    let shared = [
        Arg::new("project")
            .long("project")
            .value_name("DIR")
            .value_parser(clap::value_parser!(PathBuf))
            .help("The project [default: the git top level, or this directory]"),
        Arg::new("as").long("as").value_name("NAME").help("Act as the client of this name [default: cli]"),
        flag("json", "Reply in JSON: tools, `watch` and `daemon status`"),
        flag("read-only", "Change nothing and run nothing"),
        flag("allow-commands", "Allow options that run raw debugger commands"),
        flag("no-daemon", "Serve from this process; debug sessions end with it"),
    ];
    Command::new("dapmcp")
        .version(dapmcp_protocol::VERSION)
        .about("A real debugger for AI coding agents, and for the people beside them")
        .after_help(EXAMPLES)
        .arg_required_else_help(true)
        .args(shared.map(|arg| arg.global(true).help_heading("Options for every command")))
        .subcommands(TOOLS.iter().map(tools::command))
        .subcommand(Command::new("mcp").about("Serve MCP on stdin and stdout"))
        .subcommand(crate::http::command())
        .subcommand(Command::new("dap").about("Serve an editor as its debug adapter, on stdin and stdout"))
        .subcommand(crate::setup::command())
        .subcommand(watch::command())
        .subcommand(daemon::command())
        .subcommand(
            Command::new("completions")
                .about("Print completions for a shell")
                .after_help(
                    "Example:\n  dapmcp completions bash > ~/.local/share/bash-completion/completions/dapmcp",
                )
                .arg(Arg::new("shell").required(true).value_parser(clap::value_parser!(Shell))),
        )
        .subcommand(
            Command::new("man").about("Print the man page").after_help("Example:\n  dapmcp man | man -l -"),
        )
        .subcommand(Command::new("manual").about("Print the manual's page on the tools").hide(true))
}

fn flags(matches: &ArgMatches) -> Flags {
    Flags {
        project: matches.get_one("project").cloned(),
        name: matches.get_one("as").cloned(),
        json: matches.get_flag("json"),
        read_only: matches.get_flag("read-only"),
        allow_commands: matches.get_flag("allow-commands"),
        no_daemon: matches.get_flag("no-daemon"),
    }
}

pub fn run() -> ExitCode {
    let matches = command().get_matches();
    let (name, matches) = matches.subcommand().unwrap_or(("mcp", &matches));
    let with_home = |run: &dyn Fn(Home) -> Result<ExitCode, String>| {
        Home::find().map_err(|cause| cause.to_string()).and_then(run).unwrap_or_else(|why| {
            complain(why);
            ExitCode::FAILURE
        })
    };
    match (name, TOOLS.iter().find(|tool| tool.command() == name)) {
        (_, Some(tool)) => with_home(&|home| tools::run(home, tool, matches, &flags(matches))),
        ("dap", _) => with_home(&|home| crate::dap::run(home, &flags(matches))),
        ("daemon", _) => with_home(&|home| daemon::run(home, matches)),
        ("http", _) => with_home(&|home| crate::http::run(home, matches, &flags(matches))),
        ("setup", _) => with_home(&|home| crate::setup::run(home, matches)),
        ("completions", _) => {
            let (shell, mut script) = (*matches.get_one("shell").unwrap_or(&Shell::Bash), Vec::new());
            clap_complete::generate(shell, &mut command(), "dapmcp", &mut script);
            say(String::from_utf8_lossy(&script).trim_end())
        }
        ("man", _) => man::page(command()).map_or(ExitCode::FAILURE, say),
        ("watch", _) => {
            with_home(&|home| watch::run(home, matches.get_one("session").cloned(), &flags(matches)))
        }
        ("manual", _) => say(dapmcp_daemon::tools::manual::page().trim_end()),
        _ => relay::run(&flags(matches)),
    }
}

/// Prints a result. A reader that has gone, as `head` does, is no failure.
pub fn say(text: impl std::fmt::Display) -> ExitCode {
    let _ = writeln!(std::io::stdout(), "{text}");
    ExitCode::SUCCESS
}
