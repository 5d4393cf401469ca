//! The daemon's process: its lock, its listener, its housekeeping and its exit. `embedded` serves
//! one client from that client's own process instead.

pub mod embedded;
mod log;

use std::fs::{File, TryLockError};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use dapmcp_protocol::control::Startup;
use dapmcp_protocol::hello::{Greeting, Hello, Mode, WIRE, Welcome};
use dapmcp_protocol::paths::{Address, Home};
use dapmcp_protocol::{VERSION, json_line};
use interprocess::local_socket::tokio::{Listener, Stream};
use interprocess::local_socket::traits::tokio::Listener as _;
use serde_json::json;
use tokio::io::{AsyncWriteExt, BufReader};

use crate::config::Config;
use crate::front::{Host, control, dap, mcp};
use crate::model::FORMAT;
use crate::os::{self, detach, files, net, signals};
use crate::session::Registry;

const TICK: Duration = Duration::from_millis(500);
const RETENTION_EVERY: u32 = 20;
const HELLO_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// Started by a client. It alone writes no log to stderr.
    Detached,
    Foreground,
    /// Under a service manager: it waits for a running daemon to exit, and is never idle.
    Service,
}

/// Runs the daemon until it is stopped or idle. `report` is told once how the start went.
pub fn run(home: Home, manner: Manner, report: impl Fn(&Startup)) {
    if manner == Manner::Detached {
        detach::shed_inheritance();
    }
    detach::raise_descriptor_limit();
    let address = home.address();
    let started = lock(&home, &address, manner).and_then(|lock| {
        let Some(held_for_life) = lock else {
            report(&Startup::Taken);
            return Ok(());
        };
        log::start(&home, manner != Manner::Detached);
        let runtime = runtime()?;
        let served = runtime.block_on(serve(&home, &address, manner, &report));
        // The lock is released before the connections close, so whoever waits on one can start the next daemon.
        drop(held_for_life);
        // This closes the clients' connections. Only blocking work can use up the time.
        runtime.shutdown_timeout(Duration::from_secs(1));
        served
    });
    if let Err(cause) = started {
        tracing::error!(%cause, "could not start");
        report(&Startup::Failed(cause.to_string()));
    }
}

fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        // Each run that is being ended holds one, and those that wait together share a reading of the process table.
        .max_blocking_threads(512)
        .enable_all()
        .build()
}

/// `None` if another daemon holds it. The file is never deleted, or two could each lock their own.
fn lock(home: &Home, address: &Address, manner: Manner) -> io::Result<Option<File>> {
    let at = |path: &std::path::Path, cause: io::Error| {
        io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
    };
    for directory in [Some(home.root()), address.lock.parent()].into_iter().flatten() {
        files::private_dir(directory).map_err(|cause| at(directory, cause))?;
    }
    let file = files::append(&address.lock).map_err(|cause| at(&address.lock, cause))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) if manner == Manner::Service => file.lock().map(|()| Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(at(&address.lock, cause)),
    }
}

async fn serve(home: &Home, address: &Address, manner: Manner, report: impl Fn(&Startup)) -> io::Result<()> {
    let mut listener = bind(home, address)?;
    // A settings file that cannot be read fails each call, which is where the user will see it.
    let mut config = Config::load(home).unwrap_or_default();
    let host = Host::new(Registry::open(home.clone(), &config).await?);
    tracing::info!(version = VERSION, pid = std::process::id(), "started");
    report(&Startup::Ready);
    let (mut ticker, mut ticks) = (tokio::time::interval(TICK), 0u32);
    let mut termination = std::pin::pin!(signals::termination());
    let why = loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok(stream) => drop(tokio::spawn(connection(host.clone(), stream, config.max_clients))),
                Err(cause) => {
                    tracing::warn!(%cause, "could not accept a client");
                    tokio::time::sleep(TICK).await;
                }
            },
            _ = ticker.tick() => {
                config = Config::load(home).unwrap_or(config);
                host.registry.expire(&config);
                if ticks % RETENTION_EVERY == 0 {
                    host.registry.retire(&config);
                }
                ticks = ticks.wrapping_add(1);
                let is_idle = manner != Manner::Service && host.idle_seconds() >= config.idle_exit_seconds.max(1);
                if is_idle && host.registry.close(false).is_ok() {
                    break "the daemon was idle";
                }
                // With the whole directory gone, so is the lock, and another daemon may start at any time.
                if net::is_unlinked(&address.socket) && address.lock.exists() {
                    tracing::warn!("the socket was deleted; binding it again");
                    listener = bind(home, address).unwrap_or(listener);
                } else if !address.lock.exists() && host.registry.close(host.connections.count() == 0).is_ok() {
                    break "the state directory was deleted";
                }
            }
            () = host.shutdown.cancelled() => break "the daemon was stopped",
            () = &mut termination => break "the daemon was told to terminate",
        }
    };
    drop(listener);
    if address.lock.exists() {
        let _ = (std::fs::remove_file(&address.socket), std::fs::remove_file(home.discovery()));
    }
    wind_down(&host, why).await;
    tracing::info!("exiting: {why}");
    Ok(())
}

/// Ends every debug session, and lets the calls that waited on them answer.
async fn wind_down(host: &Host, why: &str) {
    let _ = host.registry.close(true);
    host.registry.end_all(why).await;
    for _ in (0..100).take_while(|_| host.has_calls()) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

fn bind(home: &Home, address: &Address) -> io::Result<Listener> {
    let listener = net::listen(&address.socket)
        .map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", address.socket.display())))?;
    let discovery = json!({ "format": FORMAT, "pid": std::process::id(), "started": os::now(), "version": VERSION, "socket": address.socket });
    // For people and scripts. Shims compute the address, so a full disk does not stop the daemon here.
    let _ = files::replace(&home.discovery(), &json_line(&discovery));
    Ok(listener)
}

async fn connection(host: Arc<Host>, stream: Stream, max_clients: usize) {
    let peer = net::check_peer(&stream);
    let (reader, mut writer) = tokio::io::split(stream);
    let mut reader = BufReader::new(reader);
    let hello = match peer {
        Ok(()) => tokio::time::timeout(HELLO_DEADLINE, control::read_line::<Hello>(&mut reader))
            .await
            .unwrap_or_else(|_| Err("no hello came".into())),
        Err(cause) => Err(cause.to_string()).inspect_err(|why| tracing::warn!("refused a connection: {why}")),
    };
    let counted = hello
        .as_ref()
        .is_ok_and(|hello| matches!(hello.mode, Mode::Mcp | Mode::Dap))
        .then(|| host.connections.enter());
    let admitted = hello.and_then(|hello| match hello.mode {
        Mode::Control => Ok(hello),
        Mode::Mcp | Mode::Dap if host.connections.count() > max_clients => Err(format!("{max_clients} clients are connected, which is the limit (max_clients)")),
        Mode::Mcp | Mode::Dap if hello.wire <= WIRE => Ok(hello),
        _ => Err(format!("the running daemon, version {VERSION}, is too old for this client; end its debug sessions and run `dapmcp daemon stop`")),
    });
    let greeting = match &admitted {
        Ok(_) => Greeting::Welcome(Welcome {
            version: VERSION.to_owned(),
            pid: std::process::id(),
            sessions: host.registry.live().len(),
        }),
        Err(why) => Greeting::Refused(why.clone()),
    };
    match (writer.write_all(&json_line(&greeting)).await, admitted) {
        (Ok(()), Ok(hello)) if hello.mode == Mode::Dap => dap::serve(host, hello, reader, writer).await,
        (Ok(()), Ok(hello)) if counted.is_some() => mcp::serve(host, hello, reader, writer).await,
        (Ok(()), Ok(hello)) => control::serve(host, hello, reader, writer).await,
        _ => {}
    }
}
