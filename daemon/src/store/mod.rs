//! The files of debug sessions: metadata, journal and output. A full or failing disk never stops a
//! debug session; it is remembered, so that replies can say what is not being saved.

mod output;
mod writer;

use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

pub use output::{Chunk, Output, Scrub};
use serde_json::Value as Json;
use writer::{Job, Writer};

use crate::ids::SessionId;
use crate::model::{Entry, FORMAT, Record};
use crate::os::files;

const RECORD: &str = "session.json";
const JOURNAL: &str = "journal.jsonl";

pub struct Store {
    root: PathBuf,
    last_id: AtomicU64,
    writer: Writer,
}

impl Store {
    pub fn open(root: PathBuf) -> io::Result<Self> {
        let store = Self { root, last_id: AtomicU64::new(0), writer: Writer::start()? };
        store.last_id.store(store.ids().last().map_or(0, |id| id.0), Ordering::Relaxed);
        Ok(store)
    }

    pub fn directory(&self, id: SessionId) -> PathBuf {
        self.root.join(id.to_string())
    }

    /// Oldest first.
    pub fn ids(&self) -> Vec<SessionId> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let mut ids: Vec<SessionId> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        ids.sort();
        ids
    }

    /// Making the directory claims the id, also against a `--no-daemon` server on the same files.
    pub fn claim_id(&self) -> SessionId {
        loop {
            let id = SessionId(self.last_id.fetch_add(1, Ordering::Relaxed) + 1);
            match files::private_dir(&self.root).and_then(|()| files::new_dir(&self.directory(id))) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists && self.directory(id).exists() => {
                }
                _ => return id,
            }
        }
    }

    /// `None` for a damaged file, and for one of a later format, which is left as it is.
    pub fn load(&self, id: SessionId) -> Option<Record> {
        let record: Record = serde_json::from_slice(&fs::read(self.directory(id).join(RECORD)).ok()?).ok()?;
        (record.format == FORMAT).then_some(Record { id, ..record })
    }

    /// The entries in the journal's last `bytes`. A torn or foreign line is skipped.
    pub fn journal(&self, id: SessionId, bytes: u64) -> Vec<Entry> {
        let read = || -> io::Result<Vec<u8>> {
            let (mut file, mut tail) = (fs::File::open(self.directory(id).join(JOURNAL))?, Vec::new());
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
            file.read_to_end(&mut tail).map(|_| tail)
        };
        let tail = read().unwrap_or_default();
        let entries =
            tail.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok());
        entries.filter(|entry| entry.seq > 0).collect()
    }

    /// Takes JSON, because credentials are masked on the way here. It does not wait for the disk.
    pub fn save(&self, id: SessionId, record: Json) {
        self.writer.send(Job::Replace(self.directory(id).join(RECORD), record));
    }

    pub fn append(&self, id: SessionId, entry: Json) {
        self.writer.send(Job::Append(self.directory(id).join(JOURNAL), entry));
    }

    pub fn remove(&self, id: SessionId) {
        self.writer.send(Job::Remove(self.directory(id)));
    }

    /// Waits, briefly, until everything sent so far is written.
    pub async fn flush(&self) {
        self.writer.flush().await;
    }

    /// Why the last write failed, if it did.
    pub fn trouble(&self) -> Option<String> {
        self.writer.trouble()
    }
}
