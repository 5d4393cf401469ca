//! `debug_native` and `debug_command`.

use super::call::{Call, Need};
use crate::error::{Code, Error, Result};
use crate::inspect::{Briefing, Told, View, Wants};
use crate::model::*;
use crate::render::fit;
use crate::session::{Session, State};

const MOST_BYTES: usize = 1024;
const MOST_INSTRUCTIONS: usize = 80;
const MODULES: usize = 40;

async fn view(call: &Call, session: &Session, default_frame: Option<usize>) -> Result<View> {
    let stop = session.read(State::require_free_stop).await?;
    let frame = call.args.frame()?;
    View::open(session, stop, call.args.number("thread")?, frame.or(default_frame)).await
}

pub async fn native(call: &Call) -> Result<Told> {
    let (address, count) = (call.args.text("address"), call.args.number::<usize>("count")?);
    let show = call.args.text("show").unwrap_or(if address.is_some() { "memory" } else { "registers" });
    let session = call.session(Need::Reads).await?;
    let mut briefing = Briefing::begin(&session, &call.caller).await;
    // Variables are looked up where the stop was shown. Registers and the next instruction are the innermost frame's.
    let view = view(call, &session, address.is_none().then_some(0)).await?;
    briefing.add_place(&view);
    let (report, mut machine) = (&mut briefing.report, MachineView::default());
    match show {
        "registers" => {
            let registers = view.registers().await?;
            machine.registers =
                registers.iter().map(|(name, value)| Value::new(name, format!("{value:#x}"))).collect();
            report.notes.extend(
                (view.at.index > 0)
                    .then(|| "in an outer frame, only the registers that calls preserve are its own".into()),
            );
        }
        "disassembly" => machine.instructions = disassembly(&view, address, count, report).await?,
        "memory" => machine.memory = memory(&view, address, count, report).await?,
        _ => {
            machine.modules = view.modules().await?;
            machine.modules.retain(|module| address.is_none_or(|part| module.path.contains(part)));
            let cut = machine.modules.len().saturating_sub(count.unwrap_or(MODULES));
            machine.modules.truncate(count.unwrap_or(MODULES));
            report
                .notes
                .extend(machine.modules.is_empty().then(|| "no module's path holds that text".into()));
            report.next = (cut > 0).then(|| format!("{cut} more: `address` takes a part of a module's path"));
        }
    }
    report.machine = Some(machine);
    let number = view.stop.number;
    session.read(move |state| state.require_unmoved(number, "read")).await?;
    Ok(briefing.done())
}

fn unreadable(address: u64) -> Error {
    Error::new(
        Code::EvalFailed,
        format!("there is no readable memory at {address:#x}"),
        "a pointer or a number gives what it holds; &variable gives where it lies",
    )
}

async fn disassembly(
    view: &View,
    address: Option<&str>,
    count: Option<usize>,
    report: &mut Report,
) -> Result<Vec<InstructionView>> {
    let asked = count.unwrap_or(12);
    let count = asked.min(MOST_INSTRUCTIONS);
    let (start, before) = match address {
        Some(address) => (view.locate(address).await?.address, 0),
        None => (view.frame.pc.unwrap_or(0), count / 3),
    };
    let found = view.instructions(start, before, count).await?;
    let last = found.last().ok_or_else(|| unreadable(start))?;
    report.next = (asked > count).then(|| format!("address={:#x} goes on", last.address + last.length));
    Ok(view.listing(&found))
}

async fn memory(
    view: &View,
    address: Option<&str>,
    count: Option<usize>,
    report: &mut Report,
) -> Result<Vec<MemoryRow>> {
    let missing = || {
        Error::new(
            Code::BadArgument,
            "show=memory needs `address`",
            "give a number, a register, a pointer or &variable",
        )
    };
    let span = view.locate(address.ok_or_else(missing)?).await?;
    let asked = count.unwrap_or(if span.size > 0 { span.size.min(256) as usize } else { 64 });
    let bytes = view.memory(span.address, asked.min(MOST_BYTES)).await?;
    let end = span.address + bytes.len() as u64;
    match bytes.len() {
        0 => return Err(unreadable(span.address)),
        read if read < asked.min(MOST_BYTES) => {
            report.notes.push(format!("memory from {end:#x} on cannot be read"))
        }
        read if read < asked || count.is_none() && (read as u64) < span.size => {
            report.next = Some(format!("address={end:#x} goes on"))
        }
        _ => {}
    }
    let (rows, is_masked) = view.memory_rows(span.address, &bytes).await;
    report.notes.extend(is_masked.then(|| "** masks text that holds a credential".into()));
    Ok(rows)
}

pub async fn command(call: &Call) -> Result<Told> {
    const ROOM: usize = 5000;
    if !call.caller.allow_commands {
        let next =
            "the user may start dapmcp with --allow-commands, or set allow_commands in ~/.dapmcp/config.json";
        return Err(Error::new(Code::NotAllowed, "raw debugger commands are not allowed", next));
    }
    let text =
        call.args.text("text").map(str::trim).filter(|text| !text.is_empty() && !text.contains(['\n', '\r']));
    let text = text.ok_or_else(|| {
        Error::new(Code::BadArgument, "`text` takes one command on one line", "make one call for each")
    })?;
    let session = call.session(Need::Changes).await?;
    let view = view(call, &session, None).await?;
    let done = session.command(call.actor(), &view.link, &view.stop, view.at, text).await?;
    let mut told = if done.moved {
        call.brief_at_rest(&session, view.stop.number, &Wants::default()).await?
    } else {
        let mut briefing = Briefing::begin(&session, &call.caller).await;
        briefing.add_output(500);
        briefing.done()
    };
    let lines: Vec<String> =
        done.output.trim_end().lines().map(|line| fit::clip(line.trim_end(), 400)).collect();
    let kept = fit::how_many(lines.iter().map(|line| line.len() + 6), ROOM);
    let notes = &mut told.report.notes;
    notes.extend(
        (kept < lines.len()).then(|| format!("only the first {kept} lines are shown; narrow the command")),
    );
    notes.extend(
        done.disturbed.then(|| "dapmcp's breakpoints were set again; debug_breakpoints removes them".into()),
    );
    notes.extend((lines.is_empty() && !done.moved).then(|| "the command printed nothing".into()));
    told.report.machine = Some(MachineView { printed: lines[..kept].to_vec(), ..MachineView::default() });
    Ok(told)
}
