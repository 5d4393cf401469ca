//! Paths as the program knows them, and whose code a path holds.

use std::path::{Path, PathBuf};

use dapmcp_protocol::paths::real_path;

use crate::model::Origin;

/// Translates between the paths in a program and the files here.
pub struct PathMap<'a> {
    pub pairs: &'a [(String, PathBuf)],
    /// Where a relative path may start.
    pub bases: [&'a Path; 2],
}

impl PathMap<'_> {
    pub fn to_local(&self, theirs: &str) -> PathBuf {
        let mapped = self.pairs.iter().find_map(|(build, local)| {
            let rest = theirs.strip_prefix(build.trim_end_matches(['/', '\\']))?.strip_prefix(['/', '\\'])?;
            Some(local.join(rest.replace('\\', "/")))
        });
        let path = mapped.unwrap_or_else(|| theirs.into());
        let existing = self.bases.iter().map(|base| base.join(&path)).find(|path| path.is_file());
        existing.map_or(path, |path| real_path(&path))
    }

    pub fn to_program(&self, local: &Path) -> String {
        let mapped = self.pairs.iter().find_map(|(build, root)| {
            let (build, rest) =
                (build.trim_end_matches(['/', '\\']), local.strip_prefix(root).ok()?.to_str()?);
            let slash = if build.contains('\\') { "\\" } else { "/" };
            Some(format!("{build}{slash}{}", rest.replace(['/', '\\'], slash)))
        });
        mapped.unwrap_or_else(|| local.display().to_string())
    }
}

/// Code outside the project still counts as the project's unless it lies where packages are installed.
pub fn origin(file: &Path, project: &Path, library_roots: &[PathBuf]) -> Origin {
    const INSTALLED: &[&str] =
        &["site-packages", "dist-packages", "node_modules", ".cargo", ".rustup", ".m2"];
    const SYSTEM: &[&str] =
        &["/usr/include", "/usr/lib", "/usr/local/include", "/usr/share", "/Library", "/Applications"];
    if !file.is_file() {
        return Origin::Opaque;
    }
    let below = file.strip_prefix(project).unwrap_or(file);
    let roots = library_roots.iter().map(PathBuf::as_path).chain(SYSTEM.iter().map(Path::new));
    let is_console_script =
        file.ancestors().nth(2).is_some_and(|root| root != project && root.join("pyvenv.cfg").is_file());
    let installed = is_console_script
        || below.iter().any(|part| INSTALLED.iter().any(|name| part == *name))
        || roots.filter(|root| !project.starts_with(root)).any(|root| file.starts_with(root));
    if installed { Origin::Library } else { Origin::Project }
}
