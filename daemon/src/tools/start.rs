//! `debug_launch`, `debug_attach` and `debug_at`. Whatever can be refused is refused before a debug
//! session exists.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::breakpoints::{locate, parse};
use super::call::{Call, past_lost_stops};
use crate::error::{Code, Error, Result};
use crate::ids::SessionId;
use crate::inspect::{self, Told, Wants};
use crate::investigate;
use crate::model::*;
use crate::recipes::{self, Order};
use crate::session::{Run, Session, State};
use crate::source::{Locator, Sources};

pub async fn launch(call: &Call) -> Result<Told> {
    if !call.args.has("command") && !call.args.has("config") {
        let next = "give the line that you would type to see the bug, such as `python3 app.py`";
        return Err(Error::new(Code::BadArgument, "debug_launch needs `command` or `config`", next));
    }
    let locations = parse(&call.args.list("breakpoints"))?;
    let (session, ()) =
        begin(call, Start::Launch(target(call)?), locations, Breakpoint::default(), |_| ()).await?;
    first_news(call, &session, 0, call.args.text("until")).await
}

pub async fn attach(call: &Call) -> Result<Told> {
    let args = &call.args;
    if let Some(start) = dump(call)? {
        let (session, ()) = begin(call, start, Vec::new(), Breakpoint::default(), |_| ()).await?;
        return first_news(call, &session, 0, None).await;
    }
    let ways = ["pid", "process", "port"].into_iter().filter(|name| args.has(name)).count();
    if ways > 1 || !args.has("config") && (ways == 0 || args.has("host") && !args.has("port")) {
        return Err(Error::new(
            Code::BadArgument,
            "debug_attach takes exactly one of `pid`, `process`, `port` and `dump`",
            "give one, or `config`; `host` goes with `port`",
        ));
    }
    let (pid, name, port) =
        (args.number("pid")?, args.string("process").unwrap_or_default(), args.number("port")?);
    let found = match port {
        None if ways > 0 => Some(blocking(move || recipes::find_process(pid, &name)).await?),
        _ => None,
    };
    let (process, title) = found.unzip();
    let mut attachment = Attachment {
        process,
        host: args.string("host"),
        port,
        dump: None,
        title: title.unwrap_or_default(),
        program: args.text("program").map(|program| directory(call).join(program)),
        cwd: directory(call),
        adapter: args.string("adapter"),
        source_map: args.list("source_map"),
        options: args.object("options"),
    };
    let (locations, mut notes) = (parse(&args.list("breakpoints"))?, Vec::new());
    if let Some(mut saved) = saved(call) {
        saved.file = open_file(call, &locations).await;
        let order = order(call, &call.caller.project, &call.caller.env, Vec::new());
        notes = tokio::task::block_in_place(|| recipes::saved_attachment(&saved, &mut attachment, &order))?;
    }
    let tell = move |state: &mut State| notes.into_iter().for_each(|note| _ = state.note(state.run, note));
    let (session, ()) =
        begin(call, Start::Attach(attachment), locations, Breakpoint::default(), tell).await?;
    first_news(call, &session, 0, None).await
}

/// What opens the call's `dump`, if it has one.
pub fn dump(call: &Call) -> Result<Option<Start>> {
    const LIVE: &[&str] = &[
        "command",
        "args",
        "env",
        "config",
        "pid",
        "process",
        "port",
        "host",
        "breakpoints",
        "rerun",
        "session",
    ];
    let (args, cwd) = (&call.args, directory(call));
    let Some(title) = args.string("dump") else { return Ok(None) };
    if let Some(name) = LIVE.iter().find(|name| args.has(name)) {
        let message = format!("`{name}` is for a program that runs, and a dump is frozen");
        return Err(Error::new(Code::BadArgument, message, format!("leave out `{name}` or `dump`")));
    }
    Ok(Some(Start::Attach(Attachment {
        dump: Some(cwd.join(&title)),
        title,
        program: args.text("program").map(|program| cwd.join(program)),
        cwd,
        adapter: args.string("adapter"),
        source_map: args.list("source_map"),
        options: args.object("options"),
        ..Attachment::default()
    })))
}

pub async fn at(call: &Call) -> Result<Told> {
    let (location, eval) = (Location::parse(call.args.text("at").unwrap_or_default())?, call.expressions()?);
    let mut target = target(call)?;
    let inferred = target.command.is_empty() && target.config.is_none();
    if inferred {
        let (spot, project, cwd) = (location.spot.clone(), call.caller.project.clone(), target.cwd.clone());
        let (command, directory) =
            blocking(move || recipes::infer_command(&file_of(&spot, &project, &cwd)?, &project)).await?;
        // The command's paths start at that directory, wherever the program is to run.
        (target.command, target.cwd) = (command, if call.args.has("cwd") { target.cwd } else { directory });
    }
    let (by, what) = (call.actor(), format!("debug_at {}", call.args.text("at").unwrap_or_default()));
    let note = inferred.then(|| format!("no command was given, so it ran `{}`", target.command));
    let lease = move |state: &mut State| {
        (note.map(|note| state.note(state.run, note)), state.take_lease(&by, what)).1
    };
    let (session, lease) = begin(
        call,
        Start::Launch(target),
        vec![location],
        Breakpoint { hit: call.args.number("hit")?, ..Breakpoint::default() },
        lease,
    )
    .await?;
    call.collect(
        &session,
        investigate::at(session.clone(), call.caller.clone(), lease?, eval, call.args.has("keep")),
    )
    .await
}

fn file_of(spot: &Spot, project: &Path, cwd: &Path) -> Result<PathBuf> {
    let locator = Locator { project, bases: vec![cwd], search_roots: &[], sources: &Sources::default() };
    match locator.site(spot)? {
        Site::Line { place: Place { file, .. }, .. } | Site::Function { file: Some(file), .. } => Ok(file),
        Site::Function { defined, .. } if defined.len() == 1 => Ok(defined[0].file.clone()),
        Site::Function { name, .. } | Site::Watch { expression: name, .. } => Err(Error::new(
            Code::BadArgument,
            format!("`{name}` alone does not tell which program to run"),
            "give `command`, or FILE:FUNCTION",
        )),
    }
}

pub fn directory(call: &Call) -> PathBuf {
    let Some(given) = call.args.text("cwd") else { return call.caller.cwd.clone() };
    // Replies give paths from the project, so that is the other place that one may start.
    let [near, far] = [&call.caller.cwd, &call.caller.project]
        .map(|base| base.join(given).components().collect::<PathBuf>());
    if near.is_dir() || !far.is_dir() { near } else { far }
}

fn saved(call: &Call) -> Option<Saved> {
    Some(Saved { name: call.args.string("config")?, file: None, keeps_cwd: call.args.has("cwd") })
}

/// The file of the first location that has one, which stands for an editor's open file.
async fn open_file(call: &Call, locations: &[Location]) -> Option<PathBuf> {
    let (locations, project, cwd) = (locations.to_vec(), call.caller.project.clone(), directory(call));
    let first =
        move || Ok(locations.iter().find_map(|location| file_of(&location.spot, &project, &cwd).ok()));
    blocking(first).await.ok()?
}

pub fn target(call: &Call) -> Result<Target> {
    let args = &call.args;
    if args.has("command") && args.has("config") {
        return Err(Error::new(
            Code::BadArgument,
            "`config` stands in place of `command`",
            "give only one of them",
        ));
    }
    Ok(Target {
        command: args.text("command").unwrap_or_default().trim().to_owned(),
        args: args.list("args"),
        cwd: directory(call),
        env: args.list("env"),
        adapter: args.string("adapter"),
        options: args.object("options"),
        stop_on_entry: args.has("stop_on_entry"),
        config: saved(call),
    })
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}

pub async fn plan(call: &Call, start: &Start, project: &Path, env: &Env, files: Vec<String>) -> Result<Plan> {
    recipes::plan(start, &order(call, project, env, files)).await
}

fn order<'a>(call: &'a Call, project: &'a Path, env: &'a Env, files: Vec<String>) -> Order<'a> {
    let (home, allow_commands) = (&call.registry.home, call.caller.allow_commands);
    Order { home, config: &call.config, project, env, allow_commands, files }
}

/// The breakpoints for `locations`, and one for the entry if that was asked for.
pub async fn first_breakpoints(
    start: &Start,
    plan: &mut Plan,
    project: &Path,
    locations: Vec<Location>,
    sources: &Arc<Sources>,
) -> Result<Vec<Breakpoint>> {
    let bases = [&plan.cwd, start.cwd()];
    let mut breakpoints = locate(locations, project, &bases, &plan.search_roots, sources).await?;
    if let Some(entry) = plan.entry.clone().filter(|_| plan.stops_on_entry) {
        let entry = locate(vec![entry], project, &bases, &[], sources).await.unwrap_or_default();
        breakpoints.extend(entry.into_iter().map(|entry| Breakpoint { role: Role::Entry, ..entry }));
    }
    let binaries = plan.binaries();
    let files: std::collections::BTreeSet<_> =
        breakpoints.iter().filter_map(|found| Some(found.place()?.file.clone())).collect();
    let root = project.to_owned();
    let outdated =
        move |file: std::path::PathBuf| Some((crate::source::outdated(&binaries, &file, &root, None)?, file));
    let stale: Vec<_> =
        blocking(move || Ok(files.into_iter().filter_map(outdated).take(3).collect())).await?;
    plan.notes.extend(stale.iter().map(|(binary, file)| inspect::stale_note(file, Some(binary), project)));
    Ok(breakpoints)
}

/// The breakpoints at `locations` take their role and `hit` from `template`.
pub async fn begin<T: Send + 'static>(
    call: &Call,
    mut start: Start,
    locations: Vec<Location>,
    template: Breakpoint,
    prepare: impl FnOnce(&mut State) -> T + Send + 'static,
) -> Result<(Session, T)> {
    let Caller { project, env, .. } = &call.caller;
    let name = call.args.text("name").map(|name| name.trim().to_owned());
    if name.as_ref().is_some_and(|name| name.parse::<SessionId>().is_ok() || name.len() > 80) {
        return Err(Error::new(
            Code::BadArgument,
            "a name has at most 80 bytes, and cannot look like an id",
            "choose another `name`",
        ));
    }
    if let Start::Launch(Target { config: Some(saved), .. }) = &mut start {
        saved.file = open_file(call, &locations).await;
    }
    let files = locations.iter().filter_map(|location| location.file().map(str::to_owned)).collect();
    let (mut plan, sources) = (plan(call, &start, project, env, files).await?, Arc::default());
    let mut breakpoints = first_breakpoints(&start, &mut plan, project, locations, &sources).await?;
    for breakpoint in breakpoints.iter_mut().filter(|breakpoint| breakpoint.role == Role::Standing) {
        (breakpoint.role, breakpoint.hit) = (template.role, template.hit);
    }
    let exceptions = call.exceptions().unwrap_or_default();
    let record = Record {
        name,
        project: project.clone(),
        start,
        started_by: call.caller.name.clone(),
        exceptions,
        ..Record::default()
    };
    let session = call.registry.create(record, &call.config)?;
    let _ = call.subject.set(session.clone());
    let run = Run::new(&call.registry, &session, env.clone(), plan, call.config.clone(), sources);
    let by = call.actor();
    let prepare = move |state: &mut State| state.add_breakpoints(&by, breakpoints).map(|_| prepare(state));
    let prepared = session.start(call.actor(), run, call.registry.custody(), |_| Ok(()), prepare).await??;
    Ok((session, prepared))
}

/// Waits for a new run's first stop, its end, or the text `until`. An attach that has nothing to
/// wait for is done once it is attached.
pub async fn first_news(call: &Call, session: &Session, after: u64, until: Option<&str>) -> Result<Told> {
    past_lost_stops(session, || await_news(call, session, after, until)).await
}

async fn await_news(call: &Call, session: &Session, after: u64, until: Option<&str>) -> Result<Told> {
    let rests = session.until(move |state| {
        let has_nothing_to_wait_for = state.record.start.is_attach()
            && !state.record.start.is_dump()
            && state.record.breakpoints.is_empty();
        state.rests_after(after) || state.started && has_nothing_to_wait_for
    });
    let appears = async {
        let Some(text) = until else { return std::future::pending().await };
        session.until(|state| state.started).await;
        inspect::output::appears(
            session.output(),
            session.read(|state| state.record.output_start).await,
            text,
        )
        .await;
    };
    let appeared = call
        .within_wait(async {
            tokio::select! { () = rests => false, () = appears => true }
        })
        .await;
    session.store().flush().await;
    let mut told = call.brief(session, &Wants::default()).await?;
    if let Some(text) = until.filter(|_| told.report.state == Some(Phase::Running)) {
        let verb = if appeared == Some(true) { "has shown" } else { "has not yet shown" };
        told.report.detail = Some(format!("the output {verb} {text:?}"));
    }
    Ok(told)
}
