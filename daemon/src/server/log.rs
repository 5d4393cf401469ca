//! The daemon's log: one file of bounded size, and the one before it. It holds no environment and
//! no value of a program.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use dapmcp_protocol::paths::Home;

use crate::os::files;
use crate::render::mask;

const LARGEST: u64 = 1 << 20;

struct Log {
    path: PathBuf,
    echo: bool,
}

pub fn start(home: &Home, echo: bool) {
    let log = Log { path: home.log(), echo };
    let subscriber = tracing_subscriber::fmt()
        .with_target(false)
        .with_max_level(tracing::Level::INFO)
        .with_writer(Mutex::new(log))
        .finish();
    // rmcp logs whole requests, which hold expressions and input.
    let ours = tracing_subscriber::filter::filter_fn(|event| event.target().starts_with("dapmcp"));
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::layer::SubscriberExt::with(
        subscriber, ours,
    ));
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

impl Write for Log {
    /// A line that the disk refuses is lost, and nothing else is.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let masked = mask::bytes(line);
        if self.echo {
            let _ = io::stderr().write_all(&masked);
        }
        if self.path.metadata().is_ok_and(|found| found.len() > LARGEST) {
            let _ = std::fs::rename(&self.path, self.path.with_extension("log.1"));
        }
        let _ = self.path.parent().map(files::new_dir);
        let _ = files::append(&self.path).and_then(|mut file| file.write_all(&masked));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
