//! What a debug session's actor owns. Every method here and in `control`, `breakpoints`, `history`
//! and `lease` is pure: it changes this state and queues effects for the actor to carry out.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use dapmcp_protocol::dap::{Stopped, Thread};

use super::control::LinkState;
use super::history::Reader;
use super::lease::{Lease, Outcome};
use crate::error::{Code, Error, Result};
use crate::ids::{ClientId, LinkId};
use crate::model::*;

/// Who does something.
#[derive(Clone, Debug)]
pub struct Actor {
    pub client: ClientId,
    pub name: String,
}

impl From<&Caller> for Actor {
    fn from(caller: &Caller) -> Self {
        Self { client: caller.client, name: caller.name.clone() }
    }
}

#[derive(Debug)]
pub(super) enum Effect {
    /// `epoch` tells this move's failure from a later one's.
    Move {
        link: LinkId,
        epoch: u64,
        action: Move,
        thread: i64,
    },
    Pause {
        link: LinkId,
        thread: i64,
    },
    /// Answer with `settle`. `stepper` is the thread that is in the middle of a step.
    Examine {
        link: LinkId,
        event: Stopped,
        stepper: Option<i64>,
    },
    /// Call `promote` with this in a moment.
    PromoteLater(u64),
    SyncBreakpoints,
    Journal(Entry),
    Save,
}

#[derive(Default)]
pub struct State {
    pub record: Record,
    /// Milliseconds since 1970, set before each step.
    pub now: u64,
    /// When a client last used it.
    pub touched: u64,
    /// Counts starts. News from an earlier run is ignored.
    pub run: u32,
    /// The adapter has been configured and the program is under way.
    pub started: bool,
    pub building: Option<String>,
    /// A client has asked for the end.
    pub closing: bool,
    pub starter: Option<ClientId>,
    pub(super) links: BTreeMap<LinkId, LinkState>,
    /// The stop that clients see. The debug session is `stopped` exactly when there is one.
    pub(super) current: Option<Arc<Stop>>,
    /// Stops of other threads and processes, which become current in turn.
    pub(super) waiting: VecDeque<Stop>,
    pub(super) stops: u64,
    /// How many stops went with their process while they were the current one.
    pub lost_stops: u64,
    pub(super) pausing: bool,
    pub(super) threads: HashMap<(LinkId, i64), u32>,
    pub(super) last_thread: u32,
    /// Breakpoints that were removed, but that a program may already have reached.
    pub(super) retired: VecDeque<Breakpoint>,
    pub(super) history: VecDeque<Entry>,
    pub(super) readers: HashMap<ClientId, Reader>,
    pub(super) lease: Option<Lease>,
    pub(super) leases: u64,
    pub(super) probes: u32,
    pub(super) outcome: Option<Arc<Outcome>>,
    pub(super) effects: Vec<Effect>,
}

impl State {
    pub fn new(record: Record) -> Self {
        Self { touched: record.updated, record, ..Self::default() }
    }

    pub fn phase(&self) -> Phase {
        match &self.record.ending {
            Some(ending) => ending.phase(),
            None if self.current.is_some() => Phase::Stopped,
            None if self.building.is_some() => Phase::Building,
            None => Phase::Running,
        }
    }

    pub fn stop(&self) -> Option<Arc<Stop>> {
        self.current.clone()
    }

    /// The number of the latest stop.
    pub fn stops(&self) -> u64 {
        self.stops
    }

    /// Whether there is nothing more to wait for, after stop number `after`.
    pub fn rests_after(&self, after: u64) -> bool {
        self.record.ending.is_some() || self.current.as_ref().is_some_and(|stop| stop.number > after)
    }

    /// Starts a run, forgetting the one before.
    pub fn begin(&mut self, by: &Actor, run: u32, debugger: String, custody: Custody, output_start: u64) {
        let first = self.history.is_empty();
        if first || self.record.ending.is_some() {
            self.starter = Some(by.client);
        }
        // Work on the run before has nothing more to say.
        self.lease = None;
        self.forget_run();
        (self.run, self.started, self.outcome, self.touched) = (run, false, None, self.now);
        (self.record.ending, self.record.debugger) = (None, debugger);
        (self.record.custody, self.record.output_start) = (custody, output_start);
        self.record.breakpoints.retain(|breakpoint| breakpoint.role == Role::Standing);
        self.record
            .breakpoints
            .iter_mut()
            .for_each(|breakpoint| (breakpoint.hits, breakpoint.binding) = (0, Binding::Unsent));
        let text = match (first, self.record.start.is_attach()) {
            (true, true) => self.record.start.describe(),
            (true, false) => format!("started {}", self.record.start.describe()),
            (false, _) => "restarted it".to_owned(),
        };
        self.log(EntryKind::Start, Some(by), text);
        self.forget_watches();
        self.save();
    }

    /// The installation or the build is done.
    pub(super) fn prepared(&mut self, run: u32, notes: Vec<String>) {
        self.building.take_if(|_| run == self.run);
        for note in notes {
            self.note(run, note);
        }
    }

    pub fn request_end(&mut self, by: Option<&Actor>, how: &str) {
        if self.record.ending.is_none() && !std::mem::replace(&mut self.closing, true) {
            self.revoke_lease();
            if by.is_some() {
                self.log(EntryKind::Edit, by, how.to_owned());
            }
        }
    }

    pub fn finish(&mut self, run: u32, ending: Ending) {
        if run == self.run && self.record.ending.is_none() {
            self.forget_run();
            self.log(EntryKind::End, None, ending.to_string());
            self.record.ending = Some(ending);
            self.record.custody.processes.clear();
            self.save();
        }
    }

    fn forget_run(&mut self) {
        (self.current, self.building, self.closing, self.pausing) = (None, None, false, false);
        (self.threads, self.last_thread) = (HashMap::new(), 0);
        self.links.clear();
        self.waiting.clear();
        self.retired.clear();
        self.revoke_lease();
        self.readers.values_mut().for_each(Reader::forget_run);
    }

    pub fn keep_process(&mut self, run: u32, process: ProcessId) {
        if run == self.run && self.record.ending.is_none() {
            self.record.custody.processes.push(process);
            self.save();
        }
    }

    pub(super) fn save(&mut self) {
        self.record.updated = self.now;
        if !self.effects.iter().any(|effect| matches!(effect, Effect::Save)) {
            self.effects.push(Effect::Save);
        }
    }

    /// Our number for a thread. They count from 1 across all processes, in the order first seen.
    pub(super) fn number_thread(&mut self, link: LinkId, id: i64) -> u32 {
        *self.threads.entry((link, id)).or_insert_with(|| {
            self.last_thread += 1;
            self.last_thread
        })
    }

    pub fn number_threads(&mut self, link: LinkId, threads: &[Thread]) -> Vec<u32> {
        // An answer may come from a run that has been replaced.
        let threads = if self.links.contains_key(&link) { threads } else { &[] };
        threads.iter().map(|thread| self.number_thread(link, thread.id)).collect()
    }

    pub fn thread(&self, number: u32) -> Option<(LinkId, i64)> {
        self.threads.iter().find(|(_, known)| **known == number).map(|(thread, _)| *thread)
    }

    /// Fails unless the program is there to act on.
    pub fn require_live(&self) -> Result<()> {
        let id = self.record.id;
        let again = "debug_restart runs it again, with its breakpoints";
        match &self.record.ending {
            Some(ending) => Err(Error::new(Code::WrongState, format!("{id} is over ({ending})"), again)),
            None if self.closing => Err(Error::new(Code::WrongState, format!("{id} is being ended"), again)),
            None => Ok(()),
        }
    }

    /// Fails for a dump, whose debugger may well pretend to move or to change it.
    pub fn require_process(&self) -> Result<()> {
        if !self.record.start.is_dump() {
            return Ok(());
        }
        let message =
            format!("{} is a dump, which is frozen: nothing in it can run, stop or change", self.record.id);
        Err(Error::new(
            Code::WrongState,
            message,
            "read it with debug_state and debug_eval; debug_launch runs the program",
        ))
    }

    /// The present stop, unless it is one of long work's own.
    pub fn require_free_stop(&self) -> Result<Arc<Stop>> {
        self.require_control(None).and_then(|()| self.require_stop())
    }

    /// Fails once the program has left stop `number`, since what was `done` there is void.
    pub fn require_unmoved(&self, number: u64, done: &str) -> Result<()> {
        if self.current.as_ref().is_some_and(|stop| stop.number == number) {
            return Ok(());
        }
        let message = format!("the program moved or ended while this was {done}");
        Err(Error::new(Code::WrongState, message, "debug_state shows where it is"))
    }

    pub fn require_stop(&self) -> Result<Arc<Stop>> {
        self.require_live()?;
        let message = format!("{} is {}, not stopped", self.record.id, self.phase());
        let next = "debug_step action=pause stops it now; debug_state with wait waits for a stop";
        self.stop().ok_or_else(|| Error::new(Code::WrongState, message, next))
    }
}
