//! A caller's project and directory, from what its hello says.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dapmcp_protocol::hello::Hello;
use dapmcp_protocol::paths::real_path;

use crate::ids::ClientId;
use crate::model::{Caller, Env};

#[derive(Clone)]
pub struct Whereabouts {
    pub project: PathBuf,
    cwd: PathBuf,
    /// The user or the client named the project, so nothing else should.
    pub is_named: bool,
}

impl Whereabouts {
    /// `--project`, else the folder that the client names, else the git top level, else the directory.
    pub fn of(hello: &Hello, roots: &[PathBuf]) -> Self {
        let cwd = real_path(&hello.cwd);
        let named = hello.project.clone().or_else(|| {
            hello.env.get("CLAUDE_PROJECT_DIR").map(PathBuf::from).filter(|folder| folder.is_dir())
        });
        let root = roots.iter().find(|root| cwd.starts_with(real_path(root))).or(roots.first());
        let top_level = || cwd.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned);
        let spelled = named.clone().or(root.cloned()).or_else(top_level).unwrap_or_else(|| cwd.clone());
        let project = real_path(&spelled);
        // Some clients start their servers in `/` or the home directory.
        let cwd = if cwd.starts_with(&project) { hello.cwd.clone() } else { spelled };
        Self { project, cwd, is_named: named.is_some() }
    }

    pub fn caller(self, hello: &Hello, client: ClientId, name: String) -> Caller {
        let Hello { json, read_only, allow_commands, .. } = *hello;
        let env = Arc::new(Env(hello.env.clone()));
        Caller { client, name, project: self.project, cwd: self.cwd, env, json, read_only, allow_commands }
    }
}
