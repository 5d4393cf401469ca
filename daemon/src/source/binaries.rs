//! Which compiled file was built from a source file, and whether the source has changed since.
//! Everything here reads the disk.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use dapmcp_protocol::paths::real_path;

use super::dwarf;
use crate::model::{Dialect, Origin};
use crate::os::files;

type Listed = Option<Arc<HashSet<PathBuf>>>;

/// The first of `binaries` that holds `file` as it was before its last edit. What is rebuilt after
/// `loaded` does not count, since the old code still runs.
pub fn outdated(
    binaries: &[PathBuf],
    file: &Path,
    project: &Path,
    loaded: Option<SystemTime>,
) -> Option<PathBuf> {
    let edited = files::modified(file)?;
    let is_older = |binary: &&PathBuf| {
        files::modified(binary).is_some_and(|built| built.min(loaded.unwrap_or(built)) < edited)
    };
    let may_be_built = |binary: &Path| {
        Dialect::of(file).is_some_and(Dialect::is_compiled) && !is_installed(&real_path(binary), project)
    };
    binaries
        .iter()
        .filter(is_older)
        .find(|binary| is_built_from(binary, file).unwrap_or_else(|| may_be_built(binary)))
        .cloned()
}

fn is_installed(binary: &Path, project: &Path) -> bool {
    let is_on_path = binary.starts_with("/usr") || binary.starts_with("/bin");
    is_on_path && !binary.starts_with(project) || super::origin(binary, project, &[]) == Origin::Library
}

/// `None` if the binary's own line tables cannot tell. A path that is not on this machine goes by its last part.
pub fn is_built_from(binary: &Path, file: &Path) -> Option<bool> {
    let (sources, real) = (remembered(binary)?, real_path(file));
    let mut namesakes = sources.iter().filter(|source| source.file_name() == file.file_name());
    Some(namesakes.any(|source| match source.is_absolute() && source.exists() {
        true => real_path(source) == real,
        // rustc records its own library under this name.
        false => !source.starts_with("/rustc") && !source.starts_with("/rust/deps"),
    }))
}

/// Each stop asks again.
fn remembered(binary: &Path) -> Listed {
    const KEPT: usize = 16;
    type Key = (PathBuf, Option<SystemTime>);
    static RECENT: Mutex<Vec<(Key, Listed)>> = Mutex::new(Vec::new());
    let key = (binary.to_owned(), files::modified(binary));
    if let Some((_, listed)) = RECENT.lock().ok()?.iter().find(|(known, _)| *known == key) {
        return listed.clone();
    }
    let listed = dwarf::sources(binary).map(Arc::new);
    let mut recent = RECENT.lock().ok()?;
    recent.insert(0, (key, listed.clone()));
    recent.truncate(KEPT);
    listed
}
