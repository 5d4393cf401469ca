//! Fetches a missing debugger into the state directory, whole or not at all.

use std::path::Path;
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::error::{Code, Error, Result};
use crate::model::{Install, Spawn};
use crate::os::{files, process};

const DEADLINE: Duration = Duration::from_secs(600);

/// Returns what to tell the caller.
pub async fn install(install: &Install) -> Result<String> {
    static ONE_AT_A_TIME: Semaphore = Semaphore::const_new(1);
    let _turn = ONE_AT_A_TIME.acquire().await;
    let staging = install.into.with_file_name(format!(".staging-{}", std::process::id()));
    let mut failures = Vec::new();
    for way in &install.ways {
        if install.into.exists() {
            break;
        }
        let _ = std::fs::remove_dir_all(&staging);
        let placed = attempt(way, &staging)
            .await
            .and_then(|()| std::fs::rename(&staging, &install.into).map_err(|cause| cause.to_string()));
        failures.extend(placed.err().filter(|failure| !failures.contains(failure)));
    }
    let _ = std::fs::remove_dir_all(&staging);
    if !install.into.exists() {
        let message =
            format!("{} is missing and could not be installed\n{}", install.what, failures.join("\n"));
        return Err(Error::new(Code::NoDebugger, message, &install.advice));
    }
    Ok(format!(
        "installed {} in {}; the project's environment is untouched",
        install.what,
        install.into.display()
    ))
}

async fn attempt(way: &[Spawn], staging: &Path) -> Result<(), String> {
    files::private_dir(staging).map_err(|cause| format!("{}: {cause}", staging.display()))?;
    for step in way {
        let step = Spawn {
            cwd: staging.to_owned(),
            ..step.filled(&[("staging".into(), staging.display().to_string())])
        };
        let output = process::output(&step, DEADLINE).await.map_err(|cause| cause.to_string())?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            let last =
                said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it failed without a word");
            return Err(crate::render::fit::clip(last.trim(), 200));
        }
    }
    Ok(())
}
