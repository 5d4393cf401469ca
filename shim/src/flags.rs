//! The flags that every mode takes, and the hello that they become.

use std::ffi::OsString;
use std::path::PathBuf;

use dapmcp_protocol::VERSION;
use dapmcp_protocol::hello::{Hello, Mode, WIRE};
use dapmcp_protocol::paths::real_path;

#[derive(Default)]
pub struct Flags {
    pub project: Option<PathBuf>,
    pub name: Option<String>,
    pub json: bool,
    pub read_only: bool,
    pub allow_commands: bool,
    pub no_daemon: bool,
}

impl Flags {
    /// `None` unless the arguments are plainly the shim's. The full parser then has its say.
    pub fn for_shim(args: &[OsString]) -> Option<Self> {
        let (mut flags, mut args) = (Self::default(), args.iter());
        while let Some(arg) = args.next() {
            match arg.to_str()? {
                "mcp" => {}
                "--json" => flags.json = true,
                "--read-only" => flags.read_only = true,
                "--allow-commands" => flags.allow_commands = true,
                "--no-daemon" => flags.no_daemon = true,
                "--project" => flags.project = Some(args.next()?.into()),
                _ => return None,
            }
        }
        Some(flags)
    }

    pub fn hello(&self, mode: Mode) -> Result<Hello, String> {
        let env = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let real = std::env::current_dir().unwrap_or_else(|_| "/".into());
        // A program built here knows its sources by the path that the user came by.
        let spelled = std::env::var_os("PWD")
            .map(PathBuf::from)
            .filter(|spelled| spelled.is_absolute() && real_path(spelled) == real);
        let cwd = spelled.unwrap_or(real);
        let (project, warning) = match self.project.as_ref().map(|project| cwd.join(project)) {
            Some(project) if project.is_dir() => (Some(project.components().collect()), None),
            Some(project) if project.to_string_lossy().contains("${") => (
                None,
                Some(
                    "--project holds a variable that the client did not expand, so it is ignored.".to_owned(),
                ),
            ),
            Some(project) => return Err(format!("--project: {} is not a directory", project.display())),
            None => (None, None),
        };
        if cwd.to_str().is_none()
            || project.as_ref().is_some_and(|project: &PathBuf| project.to_str().is_none())
        {
            return Err("the directory's path is not UTF-8, which debug adapters need".to_owned());
        }
        let Self { json, read_only, allow_commands, .. } = *self;
        let (version, env, name) = (VERSION.to_owned(), env.collect(), self.name.clone());
        Ok(Hello {
            wire: WIRE,
            version,
            mode,
            project,
            cwd,
            env,
            json,
            read_only,
            allow_commands,
            name,
            warning,
        })
    }
}
