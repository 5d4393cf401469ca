//! Records what a program does at its probes. `hits`, `calls`, `lines` and `writes` each make one kind of row,
//! `log` keeps them in `rows`, and `digest` chooses the ones that fit a reply.

mod calls;
mod digest;
mod exits;
mod hits;
mod lines;
mod log;
mod moves;
mod rows;
mod writes;

use std::sync::Arc;

pub use calls::{UNFINISHED, UNSEEN};
pub use digest::excerpt;
pub use log::{Log, MOST_ROWS};
pub use moves::words;

use super::Subject;
use crate::error::Result;
use crate::inspect::{Briefing, Told};
use crate::model::*;

#[derive(Clone)]
pub enum Mode {
    /// The expressions at each hit, or with none the variables that the line uses.
    Hits(Vec<String>),
    /// With more expressions to show beside the arguments.
    Calls(Vec<String>),
    /// The Nth call.
    Lines(u64),
    Writes(Vec<String>),
}

#[derive(Clone)]
pub struct Trace {
    pub mode: Mode,
    /// Such as `at orders.py:7` or `of price`.
    pub title: String,
    pub log: Arc<Log>,
}

/// A trace under way. Its moves pass over what a program may survive, and end at a stop that is someone else's.
struct Tracer<'a> {
    subject: &'a Subject,
    log: &'a Log,
}

impl Tracer<'_> {
    async fn first(&self) -> Result<Option<Arc<Stop>>> {
        Ok(self.own(self.subject.first_stop().await?))
    }

    async fn go(&self, action: Move) -> Result<Option<Arc<Stop>>> {
        if self.log.is_full() {
            return Ok(None);
        }
        Ok(self.own(self.subject.go(action).await?))
    }

    fn own(&self, stop: Option<Arc<Stop>>) -> Option<Arc<Stop>> {
        stop.filter(|stop| match &stop.reason {
            Reason::Exception(_) if moves::is_throw(stop) => true,
            Reason::Exception(exception) => {
                let place =
                    stop.stack.frames.get(stop.default_frame()).and_then(|frame| frame.place.as_ref());
                self.log.raised(exception, place.map(|place| self.shown(place)));
                self.subject.disposable
            }
            Reason::Breakpoint | Reason::Step => {
                stop.notes
                    .iter()
                    .filter(|note| note.contains("condition"))
                    .for_each(|note| self.log.note(note.clone()));
                !stop.probes.is_empty()
                    || stop.hits.is_empty() && (stop.step.is_some() || stop.reason == Reason::Step)
            }
            _ => false,
        })
    }

    fn shown(&self, place: &Place) -> String {
        place.shown(&self.subject.session.origin().project)
    }

    /// A row at frame `index` of a stop.
    fn row(&self, stop: &Stop, index: usize) -> TraceRow {
        let frame = stop.stack.frames.get(index);
        let at =
            frame.map(|frame| frame.place.as_ref().map_or(frame.function.clone(), |place| self.shown(place)));
        TraceRow { at: at.unwrap_or_default(), thread: stop.thread, ..TraceRow::default() }
    }
}

impl Trace {
    pub fn of(&self) -> Traced {
        match self.mode {
            Mode::Hits(_) => Traced::Hits,
            Mode::Calls(_) => Traced::Calls,
            Mode::Lines(_) => Traced::Lines,
            Mode::Writes(_) => Traced::Writes,
        }
    }

    /// Fills the log, until the program ends or stops for another reason, or the log is full.
    pub async fn record(&self, subject: &Subject) -> Result<()> {
        let tracer = Tracer { subject, log: &self.log };
        match &self.mode {
            Mode::Hits(expressions) => hits::record(&tracer, expressions).await,
            Mode::Calls(expressions) => calls::record(&tracer, expressions).await,
            Mode::Lines(call) => lines::record(&tracer, *call).await,
            Mode::Writes(expressions) => writes::record(&tracer, expressions).await,
        }
    }

    pub async fn run(self, subject: Subject) -> Result<Told> {
        match self.record(&subject).await {
            Err(error) if self.log.count() == 0 => return Err(error),
            Err(error) => self.log.note(format!("the trace is incomplete: {error}")),
            Ok(()) => {}
        }
        let mut probes = Briefing::begin(&subject.session, &subject.caller).await;
        probes.add_unhit_probes().await;
        let view = self.view(&subject).await;
        let mut briefing = subject.conclude(self.headline(&view)).await;
        briefing.report.breakpoints = probes.report.breakpoints;
        let has_failed = briefing.report.exit.as_ref().is_some_and(|exit| *exit != Exit::Code(0));
        let is_raising =
            briefing.snapshot.stop.as_ref().is_some_and(|stop| matches!(stop.reason, Reason::Exception(_)));
        match self.log.last_raised().filter(|_| is_raising || has_failed) {
            Some((exception, at)) => {
                let message = format!(
                    "{}{}",
                    exception.message,
                    at.map(|at| format!(" · at {at}")).unwrap_or_default()
                );
                briefing.report.exception = Some(Exception { message, ..exception });
            }
            None if has_failed || view.count == 0 => briefing.add_output(400),
            None => {}
        }
        briefing.report.notes.extend(self.log.notes());
        briefing.report.notes.extend(on_optimisation(&subject).await);
        briefing.report.trace = Some(view);
        Ok(briefing.done())
    }

    /// The rows so far, for a caller whose wait is over.
    pub async fn so_far(&self, subject: &Subject) -> Told {
        let (view, mut briefing) =
            (self.view(subject).await, Briefing::begin(&subject.session, &subject.caller).await);
        if briefing.report.state == Some(Phase::Stopped) {
            (briefing.report.state, briefing.report.stop) = (Some(Phase::Running), None);
        }
        if briefing.report.state != Some(Phase::Building) {
            briefing.add_details([Some(format!("so far {}", self.headline(&view)))]);
        }
        briefing.report.next = Some("the trace goes on: debug_state with wait collects it, and debug_step action=pause or debug_end ends it".into());
        briefing.report.trace = Some(view);
        briefing.done()
    }

    async fn view(&self, subject: &Subject) -> TraceView {
        let (mut view, is_whole) = self.log.read(|rows| digest::digest(self.of(), rows, subject.caller.json));
        if !is_whole {
            view.file = self.log.save(subject).await;
        }
        view
    }

    fn headline(&self, view: &TraceView) -> String {
        let noun = self.of().to_string();
        let noun = if view.count == 1 { noun.trim_end_matches('s') } else { &noun };
        let shown =
            if view.count > 1 && view.rows.iter().all(|row| row.skipped == 0) { ", all shown" } else { "" };
        let limit = if self.log.is_full() { ", which is the limit" } else { "" };
        format!("{} {noun} {}{limit}{shown}", view.count, self.title)
    }
}

/// Without this, a count from optimised code would be taken for what the source does.
async fn on_optimisation(subject: &Subject) -> Option<String> {
    let (binaries, project) =
        (subject.session.run()?.plan().binaries(), subject.session.origin().project.clone());
    let find = move || {
        let file = binaries.iter().find_map(|binary| crate::source::optimised(binary, &project))?;
        Some(shown_path(&dapmcp_protocol::paths::real_path(&file), &project))
    };
    let file = tokio::task::spawn_blocking(find).await.ok()??;
    Some(format!(
        "{file} was optimised, which drops and merges lines and calls, so the count may be wrong; rebuild with -O0"
    ))
}
