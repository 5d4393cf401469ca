//! The thread that writes metadata and journals, in the order they were sent.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dapmcp_protocol::json_line;
use serde_json::{Value as Json, json};
use tokio::sync::oneshot;

use crate::model::FORMAT;
use crate::os::files;

const QUEUED_JOBS: usize = 4096;
/// A journal that passes this loses its older half.
const JOURNAL_BYTES: u64 = 16 << 20;

pub enum Job {
    Replace(PathBuf, Json),
    Append(PathBuf, Json),
    Remove(PathBuf),
    Flush(oneshot::Sender<()>),
}

pub struct Writer {
    jobs: SyncSender<Job>,
    trouble: Arc<Mutex<Option<String>>>,
}

impl Writer {
    pub fn start() -> io::Result<Self> {
        let (jobs, queue) = sync_channel(QUEUED_JOBS);
        let trouble = Arc::new(Mutex::new(None));
        let disk = Disk { unwritten: HashMap::new(), trouble: trouble.clone() };
        std::thread::Builder::new().name("store".into()).spawn(move || disk.serve(&queue))?;
        Ok(Self { jobs, trouble })
    }

    pub fn send(&self, job: Job) {
        if self.jobs.try_send(job).is_err() {
            set(&self.trouble, Some("the disk is too slow".into()));
        }
    }

    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        self.send(Job::Flush(done));
        let _ = tokio::time::timeout(Duration::from_secs(2), flushed).await;
    }

    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().ok()?.clone()
    }
}

fn set(trouble: &Mutex<Option<String>>, to: Option<String>) {
    if let Ok(mut trouble) = trouble.lock() {
        *trouble = to;
    }
}

struct Disk {
    /// What the disk refused, kept for when there is room again.
    unwritten: HashMap<PathBuf, Content>,
    trouble: Arc<Mutex<Option<String>>>,
}

enum Content {
    Whole(Json),
    Lines(Vec<Json>),
}

impl Disk {
    fn serve(mut self, queue: &Receiver<Job>) {
        loop {
            let patience = Duration::from_secs(if self.unwritten.is_empty() { 3600 } else { 1 });
            let mut flushes = Vec::new();
            match queue.recv_timeout(patience) {
                Ok(first) => {
                    let batch = std::iter::once(first).chain(queue.try_iter().take(QUEUED_JOBS));
                    flushes.extend(batch.filter_map(|job| self.take(job)));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            self.write();
            flushes.into_iter().for_each(|done| done.send(()).unwrap_or(()));
        }
    }

    fn take(&mut self, job: Job) -> Option<oneshot::Sender<()>> {
        match job {
            Job::Replace(path, json) => drop(self.unwritten.insert(path, Content::Whole(json))),
            Job::Append(path, json) => {
                if let Content::Lines(lines) =
                    self.unwritten.entry(path).or_insert(Content::Lines(Vec::new()))
                {
                    lines.drain(..lines.len().saturating_sub(QUEUED_JOBS));
                    lines.push(json);
                }
            }
            Job::Remove(directory) => {
                self.unwritten.retain(|path, _| !path.starts_with(&directory));
                drop(fs::remove_dir_all(directory));
            }
            Job::Flush(done) => return Some(done),
        }
        None
    }

    fn write(&mut self) {
        let mut failure = None;
        self.unwritten.retain(|path, content| {
            let write = || match &*content {
                Content::Whole(json) => files::replace(path, format!("{json:#}\n").as_bytes()),
                Content::Lines(lines) => append(path, lines),
            };
            let written =
                write().or_else(|_| path.parent().map_or(Ok(()), files::private_dir).and_then(|()| write()));
            written.map_err(|cause| failure = Some(cause.to_string())).is_err()
        });
        set(&self.trouble, failure);
    }
}

fn append(path: &Path, lines: &[Json]) -> io::Result<()> {
    let mut file = files::append(path)?;
    let length = file.metadata()?.len();
    let mut bytes = match length {
        0 => header(),
        // A crash may have torn the last line, which must not swallow the next.
        _ if !ends_in_newline(&mut file)? => vec![b'\n'],
        _ => Vec::new(),
    };
    bytes.extend(lines.iter().flat_map(json_line));
    file.write_all(&bytes).inspect_err(|_| drop(file.set_len(length)))?;
    if length > JOURNAL_BYTES {
        let _ = drop_older_half(path);
    }
    Ok(())
}

fn header() -> Vec<u8> {
    json_line(&json!({ "format": FORMAT }))
}

fn ends_in_newline(file: &mut File) -> io::Result<bool> {
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last).map(|()| last == *b"\n")
}

fn drop_older_half(path: &Path) -> io::Result<()> {
    let all = fs::read(path)?;
    let newer = all[all.len() / 2..].splitn(2, |byte| *byte == b'\n').last().unwrap_or_default();
    files::replace(path, &[&header(), newer].concat())
}
