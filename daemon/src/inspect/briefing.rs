//! Puts together what one client should be told about a debug session: what it asked for, and what
//! has happened that it has not been shown.

use super::stop::Wants;
use super::view::View;
use super::{history, output};
use crate::error::{Error, Result};
use crate::model::*;
use crate::os;
use crate::render::{fit, mask};
use crate::session::{Outcome, Reader, Session, Snapshot};

const ENDING: std::time::Duration = std::time::Duration::from_secs(3);

/// A tool's result. Only once it is delivered does `shown` count as seen.
#[derive(Default)]
pub struct Told {
    pub report: Report,
    pub error: Option<Error>,
    pub shown: Option<Reader>,
}

impl From<&Outcome> for Told {
    fn from(outcome: &Outcome) -> Self {
        let shown = Reader { outcome: outcome.number, ..outcome.shown.clone() };
        Self { report: outcome.report.clone(), error: outcome.error.clone(), shown: Some(shown) }
    }
}

pub struct Briefing<'a> {
    pub session: &'a Session,
    pub caller: &'a Caller,
    pub snapshot: Snapshot,
    pub report: Report,
    pub shown: Reader,
}

impl<'a> Briefing<'a> {
    /// The first line, what others did meanwhile, and the daemon's notes.
    pub async fn begin(session: &'a Session, caller: &'a Caller) -> Self {
        let client = caller.client;
        // Between its debugger's going and its end, a debug session is neither running nor stopped.
        if let Some(run) = session.run().filter(|run| session.is_live() && run.is_ending()) {
            let (deadline, number) = (tokio::time::Instant::now() + ENDING, run.number);
            session.wait(deadline, move |state| state.record.ending.is_some() || state.run != number).await;
        }
        let snapshot = session.read(move |state| state.snapshot(client)).await;
        let mut report =
            Report { session: Some(session.id()), state: Some(snapshot.phase), ..Report::default() };
        match &snapshot.record.ending {
            Some(Ending::Exited(exit)) => report.exit = Some(exit.clone()),
            Some(Ending::Ended(words) | Ending::Lost(words)) => report.detail = Some(words.clone()),
            Some(Ending::Failed(error)) => {
                report.detail =
                    Some(format!("failed to start: {}", error.message.lines().next().unwrap_or("")))
            }
            None => report.detail.clone_from(&snapshot.building),
        }
        // A stop's place is never given without the rest, so that to have read it is to have been shown it.
        if let Some(stop) = snapshot.stop.as_ref().filter(|stop| stop.number <= snapshot.reader.stop) {
            report.stop = Some(own_view(stop, &snapshot.record));
        }
        if !snapshot.newcomer {
            report.meanwhile = history::meanwhile(&snapshot.unseen, client);
        }
        let this_run = snapshot.unseen.iter().rev().take_while(|entry| entry.kind != EntryKind::Start);
        report.notes = this_run
            .filter(|entry| entry.kind == EntryKind::Note)
            .take(6)
            .map(|entry| entry.text.clone())
            .collect();
        report.notes.reverse();
        let entry = snapshot.unseen.last().map_or(snapshot.reader.entry, |last| last.seq);
        let shown = Reader { entry, ..snapshot.reader.clone() };
        Self { session, caller, snapshot, report, shown }
    }

    /// Where the debug session stands, in as much detail as is news to the caller.
    pub async fn whole(session: &'a Session, caller: &'a Caller, wants: &Wants) -> Result<Told> {
        // Another client may move the program while it is being read. What was read is then void.
        let mut attempts = 0..3;
        loop {
            let mut briefing = Self::begin(session, caller).await;
            let settled =
                attempts.next().is_some() && (briefing.snapshot.busy.is_none() || wants.under_lease);
            let Some(stop) = briefing.snapshot.stop.clone().filter(|_| settled) else {
                return Ok(briefing.unstopped(wants).await);
            };
            let number = stop.number;
            let read = match View::open(session, stop, wants.thread, wants.frame).await {
                Ok(view) => {
                    briefing.add_stop(&view, wants).await;
                    Ok(())
                }
                Err(error) => Err(error),
            };
            let is_ending = session.run().is_some_and(|run| run.is_ending());
            if !is_ending
                && session.read(move |state| state.stop().is_some_and(|stop| stop.number == number)).await
            {
                read?;
                return Ok(briefing.introduce(wants).await);
            }
        }
    }

    async fn unstopped(mut self, wants: &Wants) -> Told {
        let ending = self.snapshot.record.ending.clone();
        if self.snapshot.stop.is_some() {
            (self.report.state, self.report.stop) = (Some(Phase::Running), None);
        }
        self.add_output(if ending.is_some() { 2000 } else { 1000 });
        self.add_breakpoints(wants.everything).await;
        let last = |kind| self.snapshot.unseen.iter().rfind(|entry| entry.kind == kind);
        let is_starter = last(EntryKind::Start).is_some_and(|start| start.client == Some(self.caller.client));
        let is_news = last(EntryKind::End).is_some() && (is_starter || !self.snapshot.newcomer);
        let mut error = None;
        match ending {
            Some(Ending::Failed(failure)) if is_news => (error, self.report.detail) = (Some(failure), None),
            Some(Ending::Lost(_)) => {
                let advice = match &self.snapshot.record.start {
                    Start::Attach(_) => "debug_restart attaches again, with its breakpoints",
                    Start::Launch(target) if target.args.iter().any(|arg| arg.contains(mask::OPENING)) => {
                        "debug_launch it again; its credential was not stored"
                    }
                    Start::Launch(_) => "debug_restart starts it again, with its breakpoints",
                };
                self.report.next = Some(advice.into());
            }
            Some(_) => {}
            None => self.add_running(),
        }
        if !self.snapshot.phase.is_live() {
            self.shown.stop = self.snapshot.stops;
        }
        if !wants.eval.is_empty() && !self.snapshot.phase.is_live() {
            self.report.notes.push("nothing was evaluated, since the program did not stop".into());
        }
        Told { error, ..self.introduce(wants).await }
    }

    fn add_running(&mut self) {
        let waiting = self.snapshot.waiting.iter().map(|stop| format!("also stopped: {stop}"));
        self.report.notes.extend(self.snapshot.busy.iter().cloned().chain(waiting));
        if self.snapshot.is_starting {
            self.report.notes.push("the debugger is still starting".into());
        }
        if self.snapshot.is_unheld {
            self.report.notes.push(
                "it is exiting, or has replaced itself with another program, and can no longer be stopped"
                    .into(),
            );
        } else if self.snapshot.pausing {
            self.report.notes.push("the pause is pending: the debugger has not stopped it yet".into());
        } else if self
            .report
            .output
            .as_ref()
            .and_then(|output| output.lines.last())
            .is_some_and(|last| last.unfinished)
        {
            self.report.next = Some("if that is a prompt, debug_io with send answers it".into());
        } else if self.snapshot.newcomer
            || self.snapshot.reader.run != Some(self.snapshot.run)
            || self.snapshot.busy.is_some()
        {
            self.report.next =
                Some("debug_state with wait waits for more; debug_step action=pause stops it now".into());
        }
    }

    /// For a reply that says in its own way what there is to see at the stop.
    pub fn name_the_stop(&mut self) {
        if let Some(stop) = &self.snapshot.stop {
            self.shown.stop = stop.number;
            self.report.stop = Some(own_view(stop, &self.snapshot.record));
        }
    }

    /// Adds to the first line.
    pub fn add_details(&mut self, details: impl IntoIterator<Item = Option<String>>) {
        let all: Vec<String> = std::iter::once(self.report.detail.take()).chain(details).flatten().collect();
        self.report.detail = (!all.is_empty()).then(|| all.join(" · "));
    }

    pub fn add_output(&mut self, room: usize) {
        self.session.run().inspect(|run| run.console.drain());
        let (output, from) =
            (self.session.output(), self.shown.output.max(self.snapshot.record.output_start));
        let restated = self
            .snapshot
            .stop
            .as_ref()
            .and_then(|stop| stop.restated_from)
            .filter(|restated| *restated >= from);
        let room = output::Room { bytes: room, json: self.caller.json };
        let view = output::tail(output, from..restated.unwrap_or(u64::MAX), usize::MAX, room);
        self.shown.output = if restated.is_some() { output.end() } else { view.cursor - 1 };
        self.report.output = Some(view).filter(|view| !view.lines.is_empty());
    }

    /// What runs and what was tried, for a client that does not know.
    async fn introduce(mut self, wants: &Wants) -> Told {
        let snapshot = &self.snapshot;
        if self.shown.run.replace(snapshot.run) != Some(snapshot.run) {
            self.report.debugger = Some(snapshot.record.debugger.clone());
        }
        let is_stranger = snapshot.reader.run.is_none() && !snapshot.is_creator;
        if is_stranger || wants.everything {
            self.report.about = Some(describe(self.session, &self.caller.project));
            self.report.history = history::highlights(
                &self.session.read(|state| state.history()).await,
                snapshot.now,
                if is_stranger { 12 } else { 4 },
            );
        }
        self.done()
    }

    pub fn done(mut self) -> Told {
        if self.report.state == Some(Phase::Stopped) && self.report.stop.is_none() {
            self.report.next.get_or_insert_with(|| "debug_state shows this stop, which is new to you".into());
        }
        Told { report: self.report, error: None, shown: Some(self.shown) }
    }
}

/// Of the thread that stopped, in the frame that is shown first.
fn own_view(stop: &Stop, record: &Record) -> StopView {
    let index = stop.default_frame();
    stop_view(stop, stop.thread, index, stop.stack.frames.get(index), record)
}

pub(super) fn stop_view(
    stop: &Stop,
    thread: u32,
    index: usize,
    frame: Option<&Frame>,
    record: &Record,
) -> StopView {
    let shown = frame.map(|frame| fit::frame(index, frame, &record.project)).unwrap_or_default();
    let is_own = thread == stop.thread;
    StopView {
        reason: if is_own { stop.why() } else { format!("held by thread {}'s stop", stop.thread) },
        thread,
        frame: index,
        function: shown.function,
        file: shown.file,
        line: shown.line,
        hits: if is_own { stop.hits.clone() } else { Vec::new() },
        address: frame
            .and_then(|frame| frame.pc)
            .filter(|_| stop.step == Some(Move::Instruction))
            .map(|pc| format!("{pc:#x}")),
    }
}

/// One debug session in a line, as seen from `project`.
pub fn describe(session: &Session, project: &std::path::Path) -> SessionView {
    let (record, summary) = (session.origin(), session.summary());
    let cwd = shown_path(&dapmcp_protocol::paths::real_path(record.start.cwd()), &record.project);
    SessionView {
        session: record.id,
        state: summary.phase,
        command: fit::clip(&record.start.describe(), 200),
        name: record.name.clone(),
        place: summary.place,
        cwd: Some(cwd).filter(|cwd| cwd != "." && !record.start.is_attach()),
        project: (record.project != project).then(|| record.project.display().to_string()),
        started_by: record.started_by.clone(),
        clients: Vec::new(),
        age_seconds: os::now().saturating_sub(record.created) / 1000,
    }
}
