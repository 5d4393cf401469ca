//! Runs a program to its first stop, reports it, and ends the program.

use std::sync::Arc;

use tokio::task::JoinHandle;

use super::{rest, under_lease};
use crate::inspect::{Briefing, Wants};
use crate::model::{Caller, Phase};
use crate::session::{LeaseId, Outcome, Parting, Session};

/// The debug session has just been started, with its one breakpoint and under `lease`.
pub fn at(
    session: Session,
    caller: Caller,
    lease: LeaseId,
    eval: Vec<String>,
    keep: bool,
) -> JoinHandle<Arc<Outcome>> {
    under_lease(session.clone(), caller.clone(), lease, async move {
        rest(&session, lease, 0).await?;
        let mut told =
            Briefing::whole(&session, &caller, &Wants { eval, under_lease: true, ..Wants::default() })
                .await?;
        if told.report.stop.as_ref().is_some_and(|stop| stop.hits.is_empty()) {
            told.report.notes.push("it stopped here before it reached the location".into());
        }
        if told.report.state != Some(Phase::Stopped) || keep {
            return Ok(told);
        }
        // Whoever paused it wants to look at it.
        if !session.read(move |state| state.holds(lease)).await {
            told.report.notes.push("it was interrupted, and is kept; debug_end ends it".into());
            return Ok(told);
        }
        session.end(None, Parting { kill: true, words: "debug_at was done".into() }).await;
        told.report.state = Some(session.summary().phase);
        Ok(told)
    })
}
