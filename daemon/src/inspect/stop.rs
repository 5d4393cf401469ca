//! The part of a report that describes a stop. A step shows what changed since the client last saw
//! the frame; any other stop shows the frame whole.

use std::path::Path;
use std::sync::Arc;

use super::briefing::{Briefing, stop_view};
use super::locals::Locals;
use super::plain::scope_name;
use super::view::View;
use crate::error::Result;
use crate::model::*;
use crate::os::files;
use crate::render::fit;
use crate::session::{Actor, SeenFrame};

/// What a call asks for beyond the stop itself.
#[derive(Clone, Default)]
pub struct Wants {
    /// The whole picture, whatever the client has seen before.
    pub everything: bool,
    /// More room for source, locals and stack.
    pub roomy: bool,
    /// The caller did not step here, so what changed is no answer.
    pub unmoved: bool,
    /// The rows of a repeated step tell what changed, up to these frames.
    pub walked: Option<Vec<SeenFrame>>,
    pub thread: Option<u32>,
    pub frame: Option<usize>,
    pub frames: Option<usize>,
    pub threads: bool,
    pub scopes: Vec<String>,
    pub eval: Vec<String>,
    /// The caller holds run control, so the stop will stay while it is read.
    pub under_lease: bool,
}

/// Bytes for each part.
struct Rooms {
    context: u32,
    line: usize,
    locals: usize,
    frames: usize,
    output: usize,
}

const STEP: Rooms = Rooms { context: 0, line: 110, locals: 170, frames: 0, output: 500 };
const STOP: Rooms = Rooms { context: 1, line: 120, locals: 480, frames: 5, output: 900 };
const ROOMY: Rooms = Rooms { context: 3, line: 160, locals: 1600, frames: 12, output: 900 };

impl Briefing<'_> {
    /// Makes the first line name the frame that is being read. The stop then counts as shown.
    pub fn add_place(&mut self, view: &View) {
        self.shown.stop = view.stop.number;
        self.report.state = Some(Phase::Stopped);
        self.report.stop =
            Some(stop_view(&view.stop, view.thread, view.at.index, Some(&view.frame), &self.snapshot.record));
    }

    /// A variable that the caller has set is no change at its next step.
    pub fn remember(&mut self, view: &View, value: &Value) {
        let key = view.key();
        for seen in self.shown.frames.iter_mut().filter(|seen| seen.key == key) {
            let same = Arc::make_mut(&mut seen.locals).iter_mut().filter(|old| old.name == value.name);
            same.for_each(|old| old.value.clone_from(&value.value));
        }
    }

    pub(super) async fn add_stop(&mut self, view: &View, wants: &Wants) {
        let stop = &view.stop;
        let follows_on =
            self.snapshot.reader.stop + 1 >= stop.number && !self.snapshot.newcomer || wants.walked.is_some();
        if let Some(frames) = &wants.walked {
            self.shown.frames.clone_from(frames);
        }
        let is_step = stop.step.is_some() && follows_on && !wants.roomy && !wants.unmoved;
        let rooms = if wants.roomy {
            &ROOMY
        } else if is_step {
            &STEP
        } else {
            &STOP
        };
        self.add_place(view);
        self.report.notes.extend(stop.notes.iter().cloned());
        self.report.notes.extend(
            self.snapshot
                .waiting
                .iter()
                .map(|other| format!("also stopped, and shown by the next continue: {other}")),
        );
        if let (Reason::Exception(exception), true) = (&stop.reason, view.thread == stop.thread) {
            self.report.exception = Some(exception.clone());
        }
        self.add_writes(view);
        self.add_source(view, rooms);
        // The disk is read while the debugger works.
        let (locals, stale) = tokio::join!(
            biased;
            view.locals(&mut self.shown, self.caller.read_only),
            staleness(view, &self.snapshot.record.project)
        );
        if let Some(note) = stale {
            self.add_staleness(view, note).await;
        }
        self.add_locals(locals, rooms, is_step);
        self.add_values(view, &wants.eval, Page::default()).await;
        self.add_scopes(view, wants).await;
        if !is_step {
            self.add_stack(view, wants, rooms).await;
        }
        if wants.threads {
            let (threads, total) = view.threads(self.session).await;
            self.report.notes.extend((total > threads.len()).then(|| {
                format!("{} of {total} threads are listed; debug_state thread=N shows any", threads.len())
            }));
            self.report.threads = threads;
        }
        if !is_step || self.snapshot.record.breakpoints.len() != self.shown.breakpoints.len() {
            self.add_breakpoints(wants.everything).await;
        }
        self.add_output(rooms.output);
    }

    fn add_source(&mut self, view: &View, rooms: &Rooms) {
        let Some(place) = &view.frame.place else { return };
        if let Some(source) = view.run.sources.get(&place.file) {
            let row = |line| {
                let text = source.line(line)?.trim_end();
                let text = if view.run.setting.config.mask_credentials {
                    crate::render::mask::text(text)
                } else {
                    text.to_owned()
                };
                let indent = text.len() - text.trim_start().len();
                Some(SourceLine {
                    line,
                    text: fit::clip(&text, rooms.line + indent.min(40)),
                    current: line == place.line,
                })
            };
            let lines = place.line.saturating_sub(rooms.context)..=place.line.saturating_add(rooms.context);
            self.report.source =
                lines.filter_map(row).filter(|row| row.current || !row.text.is_empty()).collect();
        }
    }

    async fn add_staleness(&mut self, view: &View, note: String) {
        let run = view.run.number;
        if let Some(note) =
            self.session.with(move |state| state.note(run, note.clone()).then_some(note)).await
        {
            self.report.notes.push(note);
            self.own_entry().await;
        }
    }

    /// This reply already tells what it has just added to the history.
    async fn own_entry(&mut self) {
        let (client, seen) = (self.caller.client, self.shown.entry);
        let added = self
            .session
            .read(move |state| state.snapshot(client).unseen.iter().filter(|entry| entry.seq > seen).count())
            .await;
        self.shown.entry += u64::from(added == 1);
    }

    fn add_locals(&mut self, locals: Result<Locals>, rooms: &Rooms, is_step: bool) {
        let locals = match locals {
            Ok(locals) => locals,
            Err(error) => {
                return self.report.locals =
                    Some(ScopeView { error: Some(fit::clip(&error.message, 200)), ..Default::default() });
            }
        };
        self.report.returned = locals.returned.as_ref().map(|value| fit::shorten(value, 100));
        if is_step && locals.before.is_some() {
            self.report.changed = Some(fit::scope(locals.changes(72), rooms.locals))
                .filter(|changed| !changed.values.is_empty());
        } else {
            self.report.locals = Some(fit::scope(locals.now.to_vec(), rooms.locals));
        }
    }

    /// Evaluates, and enters what was found in the history.
    pub async fn add_values(&mut self, view: &View, expressions: &[String], page: Page) {
        const ROOM: usize = 5600;
        let (mut found, mut left) = (Vec::new(), ROOM);
        for (index, expression) in expressions.iter().enumerate() {
            let mut value = view.evaluate(expression, page).await;
            let first =
                value.children.iter().take(6).map(|child| format!("{} = {}", child.name, child.value));
            let whole = match &value.error {
                Some(error) => format!("<error: {error}>"),
                None if value.children.is_empty() => value.value.clone(),
                None => format!("{} [{}, …]", value.value, first.collect::<Vec<_>>().join(", ")),
            };
            found.push(format!("{} = {}", fit::clip(expression, 120), fit::shorten(&whole, 120)));
            left = left.saturating_sub(fit::tree(
                &mut value,
                page.start,
                left / (expressions.len() - index),
                self.caller.json,
            ));
            self.report.values.push(value);
        }
        if !found.is_empty() {
            let at = view
                .frame
                .place
                .as_ref()
                .map(|place| format!(" at {}", place.shown(&self.snapshot.record.project)));
            let (by, text) = (
                Actor::from(self.caller),
                format!("evaluated{}: {}", at.unwrap_or_default(), found.join("; ")),
            );
            self.session.with(move |state| state.log(EntryKind::Eval, Some(&by), text)).await;
        }
    }

    async fn add_scopes(&mut self, view: &View, wants: &Wants) {
        let names: Vec<String> = wants
            .scopes
            .iter()
            .map(|name| scope_name(name))
            .filter(|name| !name.starts_with("local"))
            .collect();
        for name in names.iter().take(8) {
            let scope = match view.scope(name, &[], self.caller.read_only).await {
                Ok(scope) => fit::scope(scope.values, 2400 / names.len().min(8)),
                Err(error) => ScopeView { error: Some(error.message), ..Default::default() },
            };
            self.report.scopes.push(ScopeView { name: fit::clip(name, 40), ..scope });
        }
        if wants.everything || !names.is_empty() {
            self.report.skipped_scopes = view
                .other_scopes()
                .await
                .into_iter()
                .filter(|name| !names.contains(&scope_name(name)))
                .collect();
        }
    }

    async fn add_stack(&mut self, view: &View, wants: &Wants, rooms: &Rooms) {
        const READ: usize = 63;
        let (index, project) = (view.at.index, &self.snapshot.record.project);
        let first =
            if index >= wants.frames.unwrap_or(rooms.frames) && wants.frame.is_some() { index } else { 0 };
        let (mut frames, more) = view.frames(first, wants.frames.map_or(READ, |count| count.min(200))).await;
        // What called `main`, or started the thread, is of no interest unless it is asked for.
        let last_own = frames
            .iter()
            .rposition(|frame| frame.origin == Origin::Project)
            .filter(|_| !more && wants.frames.is_none());
        frames.truncate(last_own.map_or(usize::MAX, |last| last.max(index - first) + 1));
        let mut views = fit::frames(&frames, first, index, wants.frames.is_none(), project);
        let room = if wants.frames.is_some() { 4000 } else { 56 * rooms.frames };
        let cost = |view: &FrameView| {
            view.function.len()
                + view.file.as_ref().map_or(0, String::len)
                + if self.caller.json && wants.frames.is_some() { 50 } else { 12 }
        };
        let fitting = fit::how_many(views.iter().map(cost), room);
        let cut = views.split_off(fitting.max(2).min(views.len()));
        let more_from = cut.first().map(|next| next.index).or(more.then_some(first + frames.len()));
        let stack = StackView { frames: views, more_from, depth: view.stack.depth.filter(|_| more) };
        // One frame is in the first line already, and an unchanged stack is no news.
        let is_news =
            self.shown.stack.replace(stack.clone()).as_ref() != Some(&stack) && (frames.len() > 1 || more);
        self.report.stack = Some(stack).filter(|stack| (is_news || wants.roomy) && !stack.frames.is_empty());
    }
}

/// A note, if the frame's source is newer than the code that runs.
async fn staleness(view: &View, project: &Path) -> Option<String> {
    let place = view.frame.place.as_ref().filter(|_| view.frame.origin == Origin::Project)?;
    let (binaries, file, began) = (view.run.plan().binaries(), place.file.clone(), view.run.began);
    let binary = match binaries.is_empty() {
        true => None,
        false => {
            let project = project.to_owned();
            let outdated = move || crate::source::outdated(&binaries, &file, &project, Some(began));
            tokio::task::spawn_blocking(outdated).await.unwrap_or_default()
        }
    };
    (binary.is_some() || files::modified(&place.file) > Some(began))
        .then(|| stale_note(&place.file, binary.as_deref(), project))
}

pub fn stale_note(source: &Path, binary: Option<&Path>, project: &Path) -> String {
    let source = shown_path(source, project);
    match binary.map(|binary| shown_path(&dapmcp_protocol::paths::real_path(binary), project)) {
        Some(binary) => {
            format!("the running {binary} is older than its source {source}; rebuild, then debug_restart")
        }
        None => {
            format!("{source} was edited after the start, and the old code runs; debug_restart runs the new")
        }
    }
}
