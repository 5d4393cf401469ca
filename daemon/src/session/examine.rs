//! Finds out what a `stopped` event means: where it is, whose breakpoint it is, whether that
//! counts, and what was raised. The actor then shows the stop or moves on.

use std::sync::Arc;

use dapmcp_protocol::dap::{self, Stopped};
use serde_json::json;

use super::actor::Session;
use super::breakpoints::last_name;
use super::control::Sighting;
use super::link::{FRAMES, FrameRef, Link};
use super::run::Run;
use super::sync::shared_condition;
use super::watch::{Watched, watched};
use crate::error::Code;
use crate::model::*;
use crate::os::procfs;
use crate::render::{self, fit, mask};

struct Examination<'a> {
    session: &'a Session,
    run: &'a Run,
    link: &'a Link,
    event: Stopped,
    stop: Stop,
}

pub async fn examine(session: Session, run: Arc<Run>, link: Arc<Link>, event: Stopped, stepper: Option<i64>) {
    let id = link.id;
    let thread = thread_of(&session, &link, event.thread_id).await;
    let mut stop = Stop { link: id, thread_id: thread, ..Stop::default() };
    match link.stack(thread, 0, FRAMES).await {
        Ok(stack) => stop.stack = stack,
        // The process is gone, and its end is what clients will hear of.
        Err(error) if error.code == Code::AdapterLost => return,
        Err(error) => stop.notes.push(format!("its stack could not be read: {error}")),
    }
    if let Some(dump) = run.plan().dump.as_ref().filter(|_| !link.quirks().explains_dumps) {
        fit_to_dump(&mut stop, dump, &link).await;
    }
    let mut examination = Examination { session: &session, run: &run, link: &link, event, stop };
    let wanted = examination.judge(stepper).await;
    let stepper = match stepper.filter(|stepper| *stepper != thread && !wanted) {
        Some(stepper) => link.stack(stepper, 0, FRAMES).await.ok(),
        None => None,
    };
    let sighting = Sighting { stop: examination.stop, wanted, stepper };
    session.with(move |state| state.settle(id, sighting)).await;
}

/// A live run stops at a fault before its handler runs, so a dump's stack starts there too.
async fn fit_to_dump(stop: &mut Stop, dump: &Dump, link: &Link) {
    if let Some((count, fault)) = crate::dump::handler_frames(dump, &stop.stack).zip(dump.fault.as_ref()) {
        let _ = link.hidden.set((stop.thread_id, count));
        stop.stack = link.stack(stop.thread_id, 0, FRAMES).await.unwrap_or_default();
        stop.notes.push(format!(
            "a handler took this fault and ended in {}; its frames are left out",
            fault.exception.kind
        ));
    }
    stop.notes.extend(crate::dump::blind_spot(dump, &stop.stack));
}

/// Threads are numbered in the adapter's order, so a new one has the whole list read first.
async fn thread_of(session: &Session, link: &Link, named: Option<i64>) -> i64 {
    let id = link.id;
    if let Some(thread) = named
        && session.read(move |state| state.threads.contains_key(&(id, thread))).await
    {
        return thread;
    }
    let threads = link.threads().await.unwrap_or_default();
    let thread = named.or(threads.first().map(|first| first.id)).unwrap_or(1);
    session.with(move |state| state.number_threads(id, &threads)).await;
    thread
}

impl Examination<'_> {
    /// Sets the stop's reason, and says whether it is worth showing for its own sake.
    async fn judge(&mut self, stepper: Option<i64>) -> bool {
        let watched = watched(self.session, self.link, &self.stop).await;
        let only = watched.only;
        self.stop.reason = if only { Reason::Breakpoint } else { self.reason().await };
        let is_written = self.watchpoints(watched).await;
        is_written
            | match self.stop.reason.clone() {
                _ if only => false,
                Reason::Breakpoint => self.breakpoints().await,
                Reason::Exception(exception) => self.exception(exception, stepper).await,
                Reason::Step => stepper != Some(self.stop.thread_id) && !self.link.quirks().resumes_old_steps,
                Reason::Entry => {
                    self.link.setting.plan.stops_on_entry
                        || matches!(&self.session.origin().start, Start::Launch(target) if target.options.is_some())
                }
                Reason::Pause | Reason::Destination | Reason::Other(_) => true,
            }
    }

    async fn reason(&self) -> Reason {
        let (event, quirks) = (&self.event, self.link.quirks());
        if let Some(dump) = self.run.plan().dump.as_ref().filter(|_| !quirks.explains_dumps) {
            return crate::dump::reason(dump, &self.stop.stack);
        }
        let function = self.stop.stack.frames.first().map_or("", |frame| last_name(&frame.function));
        if quirks.panic_functions.iter().any(|panic| last_name(panic) == function) {
            return Reason::Exception(Exception { kind: "panic".into(), ..Exception::default() });
        }
        if let Some(reason) = (quirks.reason)(event) {
            return reason;
        }
        match event.reason.as_str() {
            "breakpoint" | "function breakpoint" => Reason::Breakpoint,
            "step" | "goto" => Reason::Step,
            "pause" => Reason::Pause,
            "entry" => Reason::Entry,
            "exception" | "signal" => Reason::Exception(self.raised().await),
            other => {
                let words = [other, &event.description, "no reason given"]
                    .into_iter()
                    .find(|words| !words.is_empty());
                Reason::Other(fit::clip(words.unwrap_or_default(), 80))
            }
        }
    }

    async fn raised(&self) -> Exception {
        let mut info = dap::ExceptionInfo::default();
        if self.link.can(|can| can.supports_exception_info_request) {
            info = self
                .link
                .request("exceptionInfo", json!({ "threadId": self.stop.thread_id }))
                .await
                .unwrap_or_default();
        }
        let first = |texts: [&String; 3]| {
            texts.into_iter().find(|text| !text.is_empty()).cloned().unwrap_or_default()
        };
        let event = &self.event;
        Exception {
            kind: first([&info.exception_id, &event.text, &event.reason]),
            message: first([&info.description, &event.description, &String::new()]),
            uncaught: match info.break_mode.as_str() {
                "unhandled" | "userUnhandled" => Some(true),
                "always" => Some(false),
                _ => None,
            },
        }
    }

    async fn exception(&mut self, exception: Exception, stepper: Option<i64>) -> bool {
        /// These end a program even when it has a handler, which usually only reports and aborts.
        const FAULTS: &[&str] = &["SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT", "SIGTRAP", "SIGSYS"];
        let quirks = self.link.quirks();
        let in_project = self.stop.stack.frames.first().is_some_and(|frame| frame.origin == Origin::Project);
        let handled = |pid| !FAULTS.contains(&&*exception.kind) && procfs::handles(pid, &exception.kind);
        let (setting, sees_throws) =
            self.session.read(|state| (state.record.exceptions, state.sees_throws())).await;
        let is_caught = exception.uncaught == Some(false);
        let wanted = match setting {
            _ if sees_throws && is_caught => stepper.is_none_or(|stepper| stepper == self.stop.thread_id),
            Exceptions::None => false,
            Exceptions::Uncaught => !self.run.program_pid().is_some_and(handled),
            Exceptions::All => {
                in_project || !quirks.raises_in_every_frame || exception.uncaught != Some(false)
            }
        };
        self.run.console.drain();
        let output = self.session.output();
        let since = output
            .end()
            .saturating_sub(32 << 10)
            .max(self.session.read(|state| state.record.output_start).await);
        let recent = output.read(since, 32 << 10);
        let told = (quirks.last_words)(&exception, &self.stop, &String::from_utf8_lossy(&recent.bytes));
        let backtrace = quirks
            .backtrace_heading
            .filter(|_| exception.kind == "panic")
            .and_then(|heading| memchr::memmem::rfind(&recent.bytes, heading.as_bytes()));
        self.stop.restated_from = backtrace.map(|at| recent.start + at as u64);
        let exception = told.unwrap_or(exception);
        self.stop.notes.extend(render::earlier_exception(&self.stop.stack, &self.run.setting.project));
        let message = if self.run.setting.config.mask_credentials {
            mask::text(&exception.message)
        } else {
            exception.message
        };
        self.stop.reason =
            Reason::Exception(Exception { message: fit::clip(message.trim(), 400), ..exception });
        wanted
    }

    async fn breakpoints(&mut self) -> bool {
        let (id, event, stack) = (self.link.id, self.event.clone(), self.stop.stack.clone());
        let repeats = self.link.quirks().repeats_held_stops;
        let found = self.session.with(move |state| state.candidates(id, &event, &stack, repeats)).await;
        let already_tested = !self.link.has_helper()
            && self.link.can(|can| can.supports_conditional_breakpoints)
            && shared_condition(found.live.iter()).is_some();
        self.act(&found.live, already_tested).await || !found.explained
    }

    async fn watchpoints(&mut self, Watched { writes, ended, .. }: Watched) -> bool {
        let (watches, mut writes): (Vec<_>, Vec<_>) = writes.into_iter().unzip();
        let wanted = !watches.is_empty() && self.act(&watches, false).await;
        let Stop { hits, probes, notes, .. } = &self.stop;
        writes.retain(|write| {
            !notes.is_empty()
                || probes.contains(&write.watch)
                || hits.iter().any(|hit| hit.breakpoint == write.watch)
        });
        self.stop.writes = writes;
        self.stop.probes.extend(&ended);
        wanted || !ended.is_empty()
    }

    /// Tests, counts and logs the breakpoints that were reached. Returns whether one of them stops.
    async fn act(&mut self, live: &[Breakpoint], already_tested: bool) -> bool {
        let top = self.stop.stack.frames.first().cloned().unwrap_or_default();
        let (id, frame) = (self.link.id, FrameRef { thread: self.stop.thread_id, index: 0, id: top.id });
        let (mut reached, mut broken) = (Vec::new(), false);
        for breakpoint in live.iter().filter(|breakpoint| self.means(breakpoint, &top)).collect::<Vec<_>>() {
            let holds = match breakpoint.condition.as_ref().filter(|_| !already_tested) {
                Some(condition) => self.link.test(condition, frame).await,
                None => Ok(true),
            };
            match holds {
                Ok(holds) => reached.extend(holds.then_some(breakpoint.id)),
                Err(error) => {
                    let condition = breakpoint.condition.as_deref().unwrap_or_default();
                    self.stop.notes.push(format!(
                        "stopped because the condition `{condition}` failed: {}",
                        fit::clip(&error.message, 200)
                    ));
                    broken = true;
                }
            }
        }
        let mut wanted = broken;
        for breakpoint in self.session.with(move |state| state.count_hits(id, &reached)).await {
            let (id, count) = (breakpoint.id, breakpoint.hits);
            wanted |= breakpoint.log.is_none() && breakpoint.role != Role::Counter;
            match (&breakpoint.log, breakpoint.role) {
                (Some(message), _) => self.log(id, message, frame).await,
                (None, Role::Standing) => self.stop.hits.push(Hit { breakpoint: id, count }),
                (None, Role::Destination) => self.stop.reason = Reason::Destination,
                (None, Role::Entry) => self.stop.reason = Reason::Entry,
                (None, Role::Probe) => self.stop.probes.push(id),
                (None, Role::Counter) => {}
            }
        }
        wanted
    }

    /// Debuggers match a function by its last name, so `parse` also stops in every library's `parse`.
    fn means(&self, breakpoint: &Breakpoint, frame: &Frame) -> bool {
        let (name, file, defined) = match &breakpoint.site {
            Site::Function { name, file, defined } => (name, file, defined),
            Site::Watch { .. } => return true,
            // A debugger also stops at the first line of a closure that opens on the breakpoint's line.
            Site::Line { place, .. } => {
                let is_elsewhere = frame.pc.is_some()
                    && frame
                        .place
                        .as_ref()
                        .is_some_and(|here| here.file == place.file && here.line > place.line);
                return !is_elsewhere || breakpoint.place() != Some(place);
            }
        };
        let is_in = |file: &std::path::PathBuf| frame.place.as_ref().is_some_and(|place| place.file == *file);
        let in_project = defined.is_empty()
            || frame.origin == Origin::Project
            || defined.iter().any(|place| is_in(&place.file));
        if !in_project || !file.as_ref().is_none_or(is_in) {
            return false;
        }
        let Some(place) =
            frame.place.as_ref().filter(|_| self.link.quirks().bare_function_names || !defined.is_empty())
        else {
            return true;
        };
        let within =
            self.run.sources.get(&place.file).map(|source| source.within(place.line)).unwrap_or_default();
        let context =
            format!("{} {} {}", place.file.display(), within.join(" "), frame.function).replace('-', "_");
        let known = crate::source::identifiers(&context);
        crate::source::identifiers(name).iter().rev().skip(1).all(|qualifier| known.contains(qualifier))
    }

    async fn log(&self, id: u32, message: &str, frame: FrameRef) {
        let mut line = format!("[log {id}] ");
        for (text, expression) in pieces(message) {
            line.push_str(text);
            if let Some(expression) = expression {
                let shown = self
                    .link
                    .show(expression, frame)
                    .await
                    .unwrap_or_else(|error| format!("<error: {error}>"));
                let mut value = Value::new(expression, shown);
                if self.run.setting.config.mask_credentials {
                    mask::value(&mut value);
                }
                line.push_str(&fit::shorten(&value.value, 400));
            }
        }
        self.run.console.drain();
        self.session.output().append_line(&fit::escape(&line));
    }
}

/// A log message as text, each piece followed by the expression in its braces.
fn pieces(message: &str) -> Vec<(&str, Option<&str>)> {
    let (mut pieces, mut start, mut open, mut depth) = (Vec::new(), 0, 0, 0);
    for (at, c) in message.char_indices() {
        match (c, depth) {
            ('{', 0) => (open, depth) = (at, 1),
            ('{', _) => depth += 1,
            ('}', 1) => {
                pieces.push((&message[start..open], Some(&message[open + 1..at])));
                (start, depth) = (at + 1, 0);
            }
            ('}', 2..) => depth -= 1,
            _ => {}
        }
    }
    pieces.push((&message[start..], None));
    pieces
}
