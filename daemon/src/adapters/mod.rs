//! One module for each debugger: how to find or install it, what to send it, and its quirks.
//! None of them knows a command line or a debug session.

pub mod custom;
pub mod debugpy;
mod helper;
pub mod lldb;

use std::path::{Path, PathBuf};

use dapmcp_protocol::paths::Home;

use crate::config::Config;
use crate::error::Result;
use crate::model::{Env, Spawn, shown_path};
use crate::os::files;

pub const BUILT_IN: &[&str] = &[debugpy::NAME, lldb::NAME];

/// Where and for whom a plan is made.
#[derive(Clone)]
pub struct Context {
    pub home: Home,
    pub config: Config,
    pub project: PathBuf,
    /// The program's directory and environment.
    pub cwd: PathBuf,
    pub env: Env,
    pub definitions: custom::Definitions,
}

impl Context {
    /// The command that `adapters.json` gives in place of a built-in adapter's.
    fn custom_command(&self, name: &str) -> Result<Option<Spawn>> {
        self.definitions.get(name).map_or(Ok(None), |definition| definition.spawn(name, self))
    }

    /// An interpreter's path. Only its folder's links are resolved, since it is itself a link in a
    /// virtual environment.
    fn shown_program(&self, program: &Path) -> String {
        let folder = program.parent().map(dapmcp_protocol::paths::real_path).unwrap_or_default();
        shown_path(&folder.join(program.file_name().unwrap_or_default()), &self.project)
    }
}

/// The `NAME-22` with the highest number on the PATH, as distributions name LLVM's programs.
fn versioned(name: &str, env: &Env) -> Option<PathBuf> {
    let entries =
        env.path().into_iter().filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten();
    let numbered = entries.filter_map(|entry| {
        let version: u32 = entry.file_name().to_str()?.strip_prefix(name)?.strip_prefix('-')?.parse().ok()?;
        files::is_executable(&entry.path()).then(|| (version, entry.path()))
    });
    numbered.min_by_key(|(version, _)| std::cmp::Reverse(*version)).map(|(_, path)| path)
}
