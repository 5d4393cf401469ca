//! Starts the host and the program, and carries the host's connections to Node's inspectors, since
//! only a socket of ours can acknowledge at once and so spare each message 44 ms.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use futures_util::future::BoxFuture;
use interprocess::local_socket::tokio::Stream;
use interprocess::local_socket::traits::tokio::Listener as _;
use serde_json::{Value as Json, json};
use tokio::io::AsyncReadExt;

use crate::adapters::short_hash;
use crate::error::{Code, Error, Result};
use crate::model::*;
use crate::os::{WINDOWS, files, net};

macro_rules! scripts { ($($name:literal)*) => { &[$(($name, include_str!(concat!("host/", $name)))),*] }; }
const SCRIPTS: &[(&str, &str)] = scripts!("main.cjs" "wire.cjs" "attach.cjs" "link.cjs" "target.cjs" "moves.cjs"
    "throws.cjs" "values.cjs" "breakpoints.cjs" "definitions.cjs" "helper.cjs" "record.cjs" "preload.cjs");

pub struct NodeBridge {
    /// Runs the host.
    pub runner: Spawn,
    /// `None` when attaching.
    pub program: Option<Spawn>,
    pub inspector_host: String,
    /// Where the host's scripts are kept.
    pub scripts: PathBuf,
    /// Where the host takes a connection for each process and worker.
    pub socket: Mutex<PathBuf>,
}

/// Where the host, js-debug, the daemon and the program's processes meet. `main.cjs` has their uses.
#[derive(serde::Serialize)]
struct Paths {
    links: PathBuf,
    relay: PathBuf,
    roll: PathBuf,
    debugger: PathBuf,
}

impl Paths {
    fn new(scripts: &Path, socket: impl Fn(&str) -> io::Result<PathBuf>) -> io::Result<Self> {
        let mut roll = socket("p")?;
        // It is a file, which cannot be among named pipes.
        if WINDOWS {
            roll = scripts.join(roll.file_name().unwrap_or_default());
        }
        Ok(Self { links: socket("l")?, relay: socket("r")?, roll, debugger: socket("d")? })
    }
}

/// What follows `node`. It is the same for every run, until the run's mark is filled in.
pub fn host_arguments(scripts: &Path, mut setup: Json) -> io::Result<[String; 2]> {
    let paths = Paths::new(scripts, |name| net::private_socket(&format!("${{mark}}{name}")))?;
    merge(&mut setup, &json!(paths));
    Ok([scripts.join("main.cjs").display().to_string(), setup.to_string()])
}

impl Bridge for NodeBridge {
    fn open(
        self: Arc<Self>,
        host: Arc<dyn Host>,
        child: Option<Json>,
    ) -> BoxFuture<'static, Result<(Reader, Writer)>> {
        Box::pin(async move {
            if child.is_none() {
                return self.start(&host);
            }
            let socket = self.socket.lock().map_err(Error::internal)?.clone();
            net::connect_socket(&socket).await.map_err(Error::internal)
        })
    }
}

impl NodeBridge {
    fn start(&self, host: &Arc<dyn Host>) -> Result<(Reader, Writer)> {
        let scripts = &self.scripts;
        write_scripts(scripts).map_err(Error::internal)?;
        let Paths { links, relay, roll, .. } =
            Paths::new(scripts, |name| host.socket(name)).map_err(Error::internal)?;
        // First, since a spare that is not used takes its files with it.
        let streams = host.start_adapter(&self.runner)?;
        files::append(&roll).map_err(Error::internal)?;
        serve_relay(host, &relay, self.inspector_host.clone()).map_err(Error::internal)?;
        *self.socket.lock().map_err(Error::internal)? = links;
        let Some(mut program) = self.program.clone() else { return Ok(streams) };

        // NODE_OPTIONS has JSON's quoting, for quotes and backslashes.
        let theirs = program.env.get("NODE_OPTIONS").unwrap_or_default();
        let options =
            format!("--require {} --inspect-publish-uid=http {theirs}", json!(scripts.join("preload.cjs")));
        program.env.set("NODE_OPTIONS", options.trim_end());
        program.env.set("DAPMCP_NODE_ROLL", roll.display().to_string());
        host.filter_output(Box::new(without_banners));
        host.start_program(&program).map_err(|cause| {
            let message = format!("`{}` could not be started: {cause}", program.argv[0]);
            Error::new(Code::LaunchFailed, message, "check that the command runs by itself")
        })?;
        let exit = host.program_exit();
        host.spawn(Box::pin(async move {
            exit.await;
            // The host then says goodbye, and the end is reported at once.
            let _ = files::append(&roll).and_then(|mut roll| io::Write::write_all(&mut roll, b"{}\n"));
        }));
        Ok(streams)
    }
}

/// A connection starts with a port in two bytes, and is then joined to that port.
fn serve_relay(host: &Arc<dyn Host>, socket: &Path, inspector_host: String) -> io::Result<()> {
    async fn join(mut stream: Stream, host: String) -> io::Result<()> {
        let port = stream.read_u16().await?;
        let (mut from_node, mut to_node) = net::connect_tcp(&host, port).await?;
        let (mut from_host, mut to_host) = tokio::io::split(stream);
        tokio::select! {
            copied = tokio::io::copy(&mut from_node, &mut to_host) => copied.map(drop),
            copied = tokio::io::copy(&mut from_host, &mut to_node) => copied.map(drop),
        }
    }
    let (listener, owner) = (net::listen(socket)?, host.clone());
    host.spawn(Box::pin(async move {
        while let Ok(stream) = listener.accept().await {
            let joined = join(stream, inspector_host.clone());
            owner.spawn(Box::pin(async { drop(joined.await) }));
        }
    }));
    Ok(())
}

/// It is named for its content, since a detached program's children go on reading it.
pub fn scripts_folder(parent: &Path) -> PathBuf {
    static NAME: LazyLock<String> =
        LazyLock::new(|| format!("node-{}", short_hash(SCRIPTS.iter().map(|(_, text)| *text))));
    parent.join(&*NAME)
}

fn write_scripts(folder: &Path) -> io::Result<()> {
    files::private_dir(folder)?;
    let mut missing = SCRIPTS.iter().filter(|(name, _)| !folder.join(name).is_file());
    missing.try_for_each(|(name, text)| files::replace(&folder.join(name), text.as_bytes()))
}

/// Node writes each in one piece. `node --test` repeats its children's as comments.
fn without_banners(chunk: &[u8]) -> Vec<u8> {
    static BANNER: LazyLock<Option<regex::bytes::Regex>> = LazyLock::new(|| {
        let banners = r"Debugger attached\.|Waiting for the debugger to disconnect\.\.\.|Debugger (?:listening|ending) on ws://\S+|For help, see: https://nodejs\.org/\S+";
        regex::bytes::Regex::new(&format!(r"(?m)(?:^# )?(?:{banners})\r?\n")).ok()
    });
    BANNER.as_ref().map_or_else(|| chunk.to_vec(), |banner| banner.replace_all(chunk, &b""[..]).into_owned())
}
