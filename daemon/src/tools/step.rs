//! `debug_step`.

use std::sync::Arc;

use super::breakpoints::locate_in;
use super::call::{Call, Need};
use crate::config::MAX_STEPS;
use crate::error::{Code, Error, Result};
use crate::inspect::{Told, View, Wants};
use crate::investigate::{self, Walk};
use crate::model::*;
use crate::session::{Pick, Resumed, Run, Session, State};

pub const PAUSE_TRIES: usize = 6;

pub async fn step(call: &Call) -> Result<Told> {
    let (args, wants) = (&call.args, Wants { eval: call.expressions()?, ..Wants::default() });
    let (to, count) = (args.text("to").map(Location::parse).transpose()?, args.number("count")?.unwrap_or(1));
    let action = match args.text("action") {
        Some("continue") => Move::Continue,
        None if to.is_some() => Move::Continue,
        _ if to.is_some() => {
            return Err(Error::new(
                Code::BadArgument,
                "`to` continues to a location, so it takes no other action",
                "leave `action` out",
            ));
        }
        Some("pause") => return pause(call, &wants).await,
        Some("into") => Move::Into,
        Some("out") => Move::Out,
        Some("instruction") => Move::Instruction,
        _ => Move::Over,
    };
    if count > MAX_STEPS {
        return Err(Error::new(
            Code::Limit,
            format!("`count` is over the limit of {MAX_STEPS}"),
            "use `to`, or a breakpoint with `hit`",
        ));
    }
    // A client that has not been shown the debug session has not seen its stop either, so nothing will move.
    let session = call.session(if to.is_some() { Need::Changes } else { Need::Reads }).await?;
    let by = call.actor();
    if session.read(move |state| state.hindrance(&by, action, None)).await? == Some(Resumed::Unseen) {
        return unseen(call, &session, &wants).await;
    }
    let pick = prepare(call, &session, action).await?;
    let by = call.actor();
    if let Some(location) = to {
        set_destination(call, &session, location, count).await?;
    } else if count > 1 {
        let what = format!("{count} moves");
        let lease = move |state: &mut State| match state.hindrance(&by, action, None)? {
            Some(Resumed::Unseen) => Ok(None),
            _ => state.take_lease(&by, what).map(Some),
        };
        let Some(lease) = session.with(lease).await? else { return unseen(call, &session, &wants).await };
        let walk = Walk { action, count, pick, eval: wants.eval };
        return call
            .collect(&session, investigate::walk(session.clone(), call.caller.clone(), lease, walk))
            .await;
    }
    let has_destination = args.has("to");
    let resume = move |state: &mut State| {
        let resumed = state.resume(&by, action, pick, None);
        if has_destination && !matches!(resumed, Ok(Resumed::After(_))) {
            state.drop_destination();
        }
        resumed
    };
    let Resumed::After(after) = session.with(resume).await? else {
        return unseen(call, &session, &wants).await;
    };
    call.brief_at_rest(&session, after, &wants).await
}

async fn unseen(call: &Call, session: &Session, wants: &Wants) -> Result<Told> {
    let mut told = call.brief(session, &Wants { unmoved: true, ..wants.clone() }).await?;
    told.report
        .notes
        .insert(0, "not moved, because you had not seen this stop; repeat the call to go on".into());
    Ok(told)
}

/// Checks that the debugger can make the move, and reads the thread that is to make it.
async fn prepare(call: &Call, session: &Session, action: Move) -> Result<Option<Pick>> {
    let can_step_finely =
        |run: Arc<Run>| run.links().iter().any(|link| link.can(|can| can.supports_stepping_granularity));
    if action == Move::Instruction && !session.run().is_some_and(can_step_finely) {
        return Err(Error::new(Code::Unsupported, "this debugger steps by line only", "use over or into"));
    }
    let Some(thread) = call.args.number("thread")?.filter(|_| action != Move::Continue) else {
        return Ok(None);
    };
    let stop = session.read(|state| state.require_stop()).await?;
    pick(session, stop, thread).await
}

/// `None` for the thread that stopped, which steps unless another is picked.
pub async fn pick(session: &Session, stop: Arc<Stop>, thread: u32) -> Result<Option<Pick>> {
    if thread == stop.thread {
        return Ok(None);
    }
    let view = View::open(session, stop, Some(thread), None).await?;
    let (number, link) = (view.stop.number, view.link.id);
    Ok(Some(Pick { number, link, thread: view.at.thread, stack: view.stack, exact: false }))
}

/// With `count`, the destination is that location's Nth hit.
async fn set_destination(call: &Call, session: &Session, location: Location, count: u64) -> Result<()> {
    let found = locate_in(session, &call.caller, vec![location]).await?;
    let hit = u32::try_from(count).ok().filter(|count| *count > 1);
    let (by, destination) = (
        call.actor(),
        found.into_iter().map(|found| Breakpoint { role: Role::Destination, hit, ..found }).collect(),
    );
    session.with(move |state| state.add_breakpoints(&by, destination)).await?;
    let Some(run) = session.run() else { return Ok(()) };
    run.sync_breakpoints().await;
    // Running to a place that the debugger cannot find would lose the stop for nothing.
    let refusal = move |state: &mut State| {
        let destination =
            state.record.breakpoints.iter().find(|breakpoint| breakpoint.role == Role::Destination)?;
        let (Binding::Pending(why) | Binding::Unbindable(why)) = &destination.binding else { return None };
        let why = if why.is_empty() { "no loaded code is there" } else { why };
        let message =
            format!("not moved: {} did not bind: {why}", destination.site.shown(&state.record.project));
        state.drop_destination();
        Some(Error::new(
            Code::BadLocation,
            message,
            "correct it, or for code that loads later add a breakpoint and continue",
        ))
    };
    session.with(refusal).await.map_or(Ok(()), Err)
}

async fn pause(call: &Call, wants: &Wants) -> Result<Told> {
    let (session, by) = (call.session(Need::Reads).await?, call.actor());
    let after = session.with(move |state| state.pause(&by)).await?;
    let tries = if call.args.has("wait") { usize::MAX } else { PAUSE_TRIES };
    call.within_wait(session.insist_on_pause(after, tries)).await;
    call.brief(&session, &Wants { unmoved: true, ..wants.clone() }).await
}
