//! A debug session's history, and how much of it each client has been shown.

use std::collections::HashMap;
use std::sync::Arc;

use super::state::{Actor, Effect, State};
use crate::ids::ClientId;
use crate::model::*;
use crate::render::fit;

/// Older entries are in the journal only.
pub(super) const REMEMBERED_ENTRIES: usize = 400;
const LONGEST_ENTRY: usize = 600;
const MOST_READERS: usize = 256;

/// What one client has been shown. It only ever decides what a reply may leave out, and what the
/// client may not do blindly; no selection of thread or frame is kept.
#[derive(Clone, Debug, Default)]
pub struct Reader {
    pub name: String,
    /// The last entry of the history, stop, result of long work and run.
    pub entry: u64,
    pub stop: u64,
    pub outcome: u64,
    pub run: Option<u32>,
    /// How far the output was shown, in any reply and by `debug_io`.
    pub output: u64,
    pub io: u64,
    /// The locals of the frames that it may step on in, outermost first.
    pub frames: Vec<SeenFrame>,
    pub stack: Option<StackView>,
    pub breakpoints: HashMap<u32, (BreakpointStatus, String)>,
    pub last_call: u64,
}

#[derive(Clone, Debug)]
pub struct SeenFrame {
    pub key: FrameKey,
    /// The text of the line that it stood at.
    pub line: String,
    pub locals: Arc<Vec<Value>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FrameKey {
    pub thread: u32,
    pub depth: Option<usize>,
    pub function: String,
}

impl Reader {
    pub(super) fn forget_run(&mut self) {
        (self.frames, self.stack) = (Vec::new(), None);
        self.breakpoints.clear();
    }
}

/// One moment of a debug session, for one client.
#[derive(Clone)]
pub struct Snapshot {
    pub record: Record,
    pub now: u64,
    pub run: u32,
    pub phase: Phase,
    pub building: Option<String>,
    pub stop: Option<Arc<Stop>>,
    /// The number of the latest stop.
    pub stops: u64,
    /// Other threads and processes that are stopped and will be shown in turn.
    pub waiting: Vec<String>,
    pub pausing: bool,
    /// Who holds run control, and for what.
    pub busy: Option<String>,
    /// No reply about this debug session has reached the client yet.
    pub newcomer: bool,
    pub is_creator: bool,
    /// It is past any build, and its debugger is not ready yet.
    pub is_starting: bool,
    /// The debugger has let go of a program that has not exited.
    pub is_unheld: bool,
    pub reader: Reader,
    /// What it has not been shown, or for a newcomer all that is remembered.
    pub unseen: Vec<Entry>,
}

impl State {
    pub fn log(&mut self, kind: EntryKind, by: Option<&Actor>, text: String) {
        let entry = Entry {
            seq: self.history.back().map_or(0, |last| last.seq) + 1,
            time: self.now,
            kind,
            by: by.map(|by| by.name.clone()),
            client: by.map(|by| by.client),
            text: fit::clip(&text, LONGEST_ENTRY),
        };
        self.history.drain(..(self.history.len() + 1).saturating_sub(REMEMBERED_ENTRIES));
        self.history.push_back(entry.clone());
        // What long work found may no longer hold.
        self.outcome.take_if(|_| kind == EntryKind::Edit && self.record.ending.is_none());
        self.effects.push(Effect::Journal(entry));
    }

    /// Something to tell each client once in this run. Returns whether it is new.
    pub fn note(&mut self, run: u32, text: String) -> bool {
        let text = fit::clip(&text, LONGEST_ENTRY);
        let mut this_run = self.history.iter().rev().take_while(|entry| entry.kind != EntryKind::Start);
        let is_new = run == self.run && !this_run.any(|entry| entry.text == text);
        if is_new {
            self.log(EntryKind::Note, None, text);
        }
        is_new
    }

    pub fn history(&self) -> Vec<Entry> {
        self.history.iter().cloned().collect()
    }

    pub fn history_after(&self, seq: u64) -> Vec<Entry> {
        self.history.iter().filter(|entry| entry.seq > seq).cloned().collect()
    }

    pub fn was_shown_to(&self, client: ClientId) -> bool {
        self.readers.contains_key(&client)
    }

    /// The clients that have looked at it.
    pub fn readers(&self) -> Vec<(ClientId, String)> {
        self.readers.iter().map(|(client, reader)| (*client, reader.name.clone())).collect()
    }

    pub fn snapshot(&self, client: ClientId) -> Snapshot {
        let reader = self.readers.get(&client).cloned().unwrap_or_default();
        let waiting =
            self.waiting.iter().take(4).map(|stop| format!("thread {} {}", stop.thread, self.describe(stop)));
        let is_creator =
            self.history.front().is_some_and(|first| first.seq == 1 && first.client == Some(client));
        Snapshot {
            record: self.record.clone(),
            now: self.now,
            run: self.run,
            phase: self.phase(),
            building: self.building.clone(),
            stop: self.stop(),
            stops: self.stops,
            waiting: waiting.collect(),
            pausing: self.pausing,
            busy: self.busy(),
            newcomer: reader.entry == 0 && !is_creator,
            unseen: self.history.iter().filter(|entry| entry.seq > reader.entry).cloned().collect(),
            is_creator,
            is_starting: !self.started && self.phase() == Phase::Running,
            is_unheld: self.started && self.links.is_empty(),
            reader,
        }
    }

    /// A reply has gone out. Calls overlap, so no cursor ever moves back.
    pub fn mark_shown(&mut self, to: &Actor, mut shown: Reader) {
        if let Some(old) = self.readers.remove(&to.client) {
            if old.stop > shown.stop || shown.run.is_none() {
                (shown.frames, shown.stack, shown.breakpoints) = (old.frames, old.stack, old.breakpoints);
            }
            (shown.entry, shown.stop) = (shown.entry.max(old.entry), shown.stop.max(old.stop));
            (shown.output, shown.io) = (shown.output.max(old.output), shown.io.max(old.io));
            (shown.outcome, shown.run) = (shown.outcome.max(old.outcome), shown.run.max(old.run));
        }
        if shown.run != Some(self.run) {
            shown.forget_run();
        }
        let stalest =
            self.readers.iter().min_by_key(|(_, reader)| reader.last_call).map(|(client, _)| *client);
        if let Some(client) = stalest.filter(|_| self.readers.len() >= MOST_READERS) {
            self.readers.remove(&client);
        }
        self.readers.insert(to.client, Reader { name: to.name.clone(), last_call: self.now, ..shown });
    }
}
