//! Run control: what each process is doing, and the moves and pauses that change it.

mod commanded;
mod stops;

use std::collections::{HashMap, VecDeque};

use dapmcp_protocol::dap::Stopped;

pub(super) use self::stops::Sighting;
use super::lease::LeaseId;
use super::state::{Actor, Effect, State};
use super::stepping::Step;
use crate::error::{Code, Error, Result};
use crate::ids::LinkId;
use crate::model::*;

/// One process, as its connection reports it.
#[derive(Default)]
pub(super) struct LinkState {
    activity: Activity,
    step: Option<Step>,
    unexamined: VecDeque<Stopped>,
    /// A client's move that came while a late stop was being examined.
    deferred: Option<(i64, Move, Option<Step>)>,
    /// Where it last stood, should a move be refused.
    last: Option<Stop>,
    epoch: u64,
    ready: bool,
    /// A `pause` went out, so a stop for that reason is ours.
    pause_sent: bool,
    /// The stop being examined is `pause_blocked`'s.
    blocked: bool,
    /// A raw command may be moving it, so a step that we did not ask for is news.
    commanded: bool,
    /// Our breakpoints behind each of the adapter's ids.
    pub adapter_ids: HashMap<i64, Vec<u32>>,
    /// Each thread's latest stop at a breakpoint.
    pub last_hits: HashMap<i64, LastHit>,
}

pub(super) struct LastHit {
    pub frame: Frame,
    pub depth: Option<usize>,
    /// Where it returns to. Each inlined copy of a function has its own.
    pub caller: Option<u64>,
    /// No move since then has been one for this thread.
    pub held: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Activity {
    #[default]
    Running,
    Examining,
    Held,
}

/// A thread to step other than the one that stopped, as read at stop `number`.
pub struct Pick {
    pub number: u64,
    pub link: LinkId,
    pub thread: i64,
    pub stack: Stack,
    /// The step is of the innermost frame, and ends in whatever code that returns to.
    pub exact: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Resumed {
    /// Wait for a stop with a higher number than this.
    After(u64),
    /// Nothing moved: the client has not been shown the present stop.
    Unseen,
}

impl State {
    /// What `resume` would say, short of moving. `None` if it would move.
    pub fn hindrance(&self, by: &Actor, action: Move, lease: Option<LeaseId>) -> Result<Option<Resumed>> {
        self.require_process()?;
        self.require_live()?;
        self.require_control(lease)?;
        if self.current.is_none() && action == Move::Continue {
            return Ok(Some(Resumed::After(self.stops)));
        }
        let stop = self.require_stop()?;
        let seen =
            lease.is_some() || self.readers.get(&by.client).is_some_and(|reader| reader.stop >= stop.number);
        Ok((!seen).then_some(Resumed::Unseen))
    }

    pub fn resume(
        &mut self,
        by: &Actor,
        action: Move,
        pick: Option<Pick>,
        lease: Option<LeaseId>,
    ) -> Result<Resumed> {
        if let Some(instead) = self.hindrance(by, action, lease)? {
            return Ok(instead);
        }
        let stop = self.require_stop()?;
        let (link, thread, stack, frame) = match pick.as_ref().filter(|_| action != Move::Continue) {
            Some(pick) if pick.number != stop.number => return Ok(Resumed::Unseen),
            Some(pick) if pick.exact => (pick.link, pick.thread, &pick.stack, 0),
            Some(pick) => (pick.link, pick.thread, &pick.stack, pick.stack.first_in_project()),
            None => (stop.link, stop.thread_id, &stop.stack, stop.default_frame()),
        };
        if link != stop.link && !self.is_held(link) {
            return Err(Error::new(
                Code::WrongState,
                "that thread's process is running",
                "step the thread that stopped",
            ));
        }
        let after = self.stops;
        self.current = None;
        if !self.is_quiet() {
            self.log(EntryKind::Move, Some(by), verb(action).to_owned());
        }
        if link != stop.link {
            self.waiting.push_front(Stop::clone(&stop));
        }
        if action == Move::Continue {
            // A thread that stopped at the same moment is shown before its process moves on.
            if !self.waiting.iter().any(|other| other.link == link) {
                self.start_move(link, thread, action, None);
            }
            self.promote(after);
        } else {
            self.release_others(link, thread);
            let (mut step, first) = Step::begin(action, thread, stack, frame);
            step.ends_anywhere = pick.as_ref().is_some_and(|pick| pick.exact);
            self.start_move(link, thread, first, Some(step));
            if !self.waiting.is_empty() {
                self.effects.push(Effect::PromoteLater(after));
            }
        }
        self.release_bystanders();
        Ok(Resumed::After(after))
    }

    /// A step moves every thread of its process, so the others' stops are over.
    fn release_others(&mut self, link: LinkId, thread: i64) {
        let released = self.waiting.iter().filter(|other| other.link == link && other.thread_id != thread);
        let released: Vec<String> = released
            .take(4)
            .map(|other| format!("thread {} {}", other.thread, self.describe(other)))
            .collect();
        if !released.is_empty() && !self.is_quiet() {
            self.note(
                self.run,
                format!("the step lets these stops of other threads go: {}", released.join("; ")),
            );
        }
        self.waiting.retain(|other| other.link != link);
    }

    /// Returns the number to wait after. It may be repeated, for adapters that drop a pause.
    pub fn pause(&mut self, by: &Actor) -> Result<u64> {
        self.require_process()?;
        self.require_live()?;
        let interrupted = self.revoke_lease();
        // At once, since the next move may come before the interrupted work has noticed.
        if interrupted {
            self.drop_probes(None);
            self.effects.push(Effect::SyncBreakpoints);
        }
        if interrupted || self.current.is_none() && !self.pausing {
            self.log(EntryKind::Move, Some(by), "paused".to_owned());
        }
        self.promote(self.stops);
        if self.current.is_some() {
            return Ok(self.stops - 1);
        }
        self.pausing = true;
        self.repeat_pause();
        Ok(self.stops)
    }

    pub fn repeat_pause(&mut self) {
        let running = self
            .links
            .iter()
            .filter(|(_, link)| self.pausing && link.ready && link.activity == Activity::Running);
        for id in running.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.links.entry(id).and_modify(|link| link.pause_sent = true);
            self.effects.push(Effect::Pause { link: id, thread: self.first_thread(id).unwrap_or(1) });
        }
    }

    /// A process whose threads are all blocked will stop before it runs another line, so it is shown
    /// as stopped where it waits.
    pub fn pause_blocked(&mut self, id: LinkId) {
        let thread = self.first_thread(id);
        if let Some(link) =
            self.links.get_mut(&id).filter(|link| self.pausing && link.activity == Activity::Running)
        {
            link.blocked = true;
            self.stopped(id, Stopped { reason: "pause".into(), thread_id: thread, ..Stopped::default() });
        }
    }

    fn first_thread(&self, id: LinkId) -> Option<i64> {
        let own = self.threads.iter().filter(|((link, _), _)| *link == id);
        own.min_by_key(|(_, number)| **number).map(|((_, thread), _)| *thread)
    }

    /// Whether another thread of this process has a stop that is yet to be shown, at a probe that is still set.
    pub fn has_waiting_probe(&self, link: LinkId) -> bool {
        let is_set = |id: &u32| self.record.breakpoints.iter().any(|probe| probe.id == *id);
        self.waiting.iter().any(|stop| stop.link == link && stop.probes.iter().any(is_set))
    }

    pub fn is_pausing(&self) -> bool {
        self.pausing
    }

    pub fn is_held(&self, link: LinkId) -> bool {
        self.links.get(&link).is_some_and(|link| link.activity != Activity::Running)
    }

    pub(super) fn step_of(&self, link: LinkId) -> Option<&Step> {
        self.links.get(&link)?.step.as_ref()
    }

    pub(super) fn link_opened(&mut self, run: u32, link: LinkId) {
        if run == self.run && self.record.ending.is_none() {
            self.links.insert(link, LinkState::default());
        }
    }

    pub(super) fn link_ready(&mut self, id: LinkId) {
        if let Some(link) = self.links.get_mut(&id) {
            (link.ready, self.started) = (true, true);
            self.repeat_pause();
        }
    }

    pub(super) fn link_closed(&mut self, link: LinkId) {
        self.links.remove(&link);
        self.waiting.retain(|stop| stop.link != link);
        self.threads.retain(|(of, _), _| *of != link);
        self.lost_stops += u64::from(self.current.take_if(|stop| stop.link == link).is_some());
        self.promote(self.stops);
    }

    fn holds_a_stop(&self, link: LinkId) -> bool {
        self.waiting.iter().chain(self.current.as_deref()).any(|stop| stop.link == link)
    }

    /// A process that is being examined moves when that is done, since it may have a stop to show.
    fn start_move(&mut self, id: LinkId, thread: i64, action: Move, step: Option<Step>) {
        let Some(link) = self.links.get_mut(&id) else { return };
        if link.activity == Activity::Examining {
            link.deferred = Some((thread, action, step));
            return;
        }
        link.epoch += 1;
        (link.activity, link.step) = (Activity::Running, step);
        link.last_hits
            .iter_mut()
            .for_each(|(of, hit)| hit.held &= !matches!(action, Move::Continue | Move::Out) && *of != thread);
        // The pause that a blocked process still owes is the first part of its step.
        if link.last.as_ref().is_some_and(|last| last.blocked) && action != Move::Continue {
            link.pause_sent = true;
        } else {
            self.effects.push(Effect::Move { link: id, epoch: link.epoch, action, thread });
        }
    }

    /// Resumes the processes that a pause stopped beside the one that was shown.
    pub(super) fn release_bystanders(&mut self) {
        let held = self
            .links
            .iter()
            .filter(|(id, link)| link.activity == Activity::Held && !self.holds_a_stop(**id));
        let bystanders: Vec<_> =
            held.filter_map(|(id, link)| Some((*id, link.last.as_ref()?.thread_id))).collect();
        bystanders.into_iter().for_each(|(link, thread)| self.start_move(link, thread, Move::Continue, None));
    }

    /// The adapter would not move, so the program still stands where it stood.
    pub(super) fn move_refused(&mut self, id: LinkId, epoch: u64, why: &str) {
        let Some(link) = self.links.get_mut(&id).filter(|link| link.epoch == epoch) else { return };
        let Some(mut stop) = link.last.clone() else { return };
        (link.activity, link.step, stop.step) = (Activity::Held, None, None);
        stop.notes = vec![format!("the debugger refused to move: {why}")];
        self.waiting.push_front(stop);
        self.promote(self.stops);
    }

    pub(super) fn move_unanswered(&mut self, id: LinkId, epoch: u64, why: &str) {
        if self.links.get(&id).is_some_and(|link| link.epoch == epoch) {
            self.note(
                self.run,
                format!("{why}, so the program may not be running; debug_restart and debug_end still work"),
            );
        }
    }

    /// Such as `at a.py:7 in f (breakpoint 1, hit 2)`.
    pub fn describe(&self, stop: &Stop) -> String {
        let frame = stop.stack.frames.get(stop.default_frame()).cloned().unwrap_or_default();
        let at =
            frame.place.map(|place| format!("at {} ", place.shown(&self.record.project))).unwrap_or_default();
        let why = match &stop.reason {
            Reason::Exception(exception) => exception.kind.clone(),
            _ => stop.why(),
        };
        format!(
            "{at}in {} ({why})",
            if frame.function.is_empty() { "an unknown place" } else { &frame.function }
        )
    }
}

fn verb(action: Move) -> &'static str {
    match action {
        Move::Continue => "continued",
        Move::Over => "stepped over",
        Move::Into => "stepped into",
        Move::Out => "stepped out",
        Move::Instruction => "stepped an instruction",
    }
}
