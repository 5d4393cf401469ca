//! Repeats a move, with one line for each stop.

use std::sync::Arc;

use tokio::task::JoinHandle;

use super::{rest, under_lease};
use crate::error::Result;
use crate::inspect::{Briefing, Told, View, Wants};
use crate::model::*;
use crate::session::{Actor, LeaseId, Outcome, Pick, Resumed, Session};

/// Bytes of rows in a reply.
const ROOM: usize = 5000;

pub struct Walk {
    pub action: Move,
    pub count: u64,
    pub pick: Option<Pick>,
    pub eval: Vec<String>,
}

pub fn walk(session: Session, caller: Caller, lease: LeaseId, walk: Walk) -> JoinHandle<Arc<Outcome>> {
    under_lease(
        session.clone(),
        caller.clone(),
        lease,
        async move { moves(&session, &caller, lease, walk).await },
    )
}

async fn moves(
    session: &Session,
    caller: &Caller,
    lease: LeaseId,
    Walk { action, count, mut pick, eval }: Walk,
) -> Result<Told> {
    let Briefing { mut shown, snapshot, .. } = Briefing::begin(session, caller).await;
    let mut rows: Vec<StepView> = Vec::new();
    while (rows.len() as u64) < count {
        let (by, pick) = (Actor::from(caller), pick.take());
        let Ok(Resumed::After(after)) =
            session.with(move |state| state.resume(&by, action, pick, Some(lease))).await
        else {
            break;
        };
        rest(session, lease, after).await?;
        let Some(stop) = session.read(|state| state.stop()).await else { break };
        let as_asked = stop.notes.is_empty()
            && (stop.step.is_some() || action == Move::Continue && stop.reason == Reason::Breakpoint);
        let Ok(view) = View::open(session, stop, None, None).await else { break };
        rows.push(StepView {
            number: rows.len() + 1,
            ..view.step_row(&mut shown, &eval, &snapshot.record).await
        });
        if !as_asked || view.trouble().is_some() {
            break;
        }
    }
    let done = rows.len();
    let mut told = Briefing::whole(
        session,
        caller,
        &Wants { under_lease: true, walked: Some(shown.frames), ..Wants::default() },
    )
    .await?;
    if (done as u64) < count {
        told.report.notes.push(format!("{done} of the {count} stops were made"));
    }
    told.report.notes.extend(fit(&mut rows, caller.json));
    told.report.steps = rows;
    Ok(told)
}

/// Drops rows from the middle until the rest fit.
fn fit(rows: &mut Vec<StepView>, json: bool) -> Option<String> {
    let cost = |row: &StepView| {
        let values =
            row.changed.iter().chain(&row.values).map(|value| {
                value.name.len() + value.value.len() + value.error.as_ref().map_or(5, String::len)
            });
        let place = row.stop.file.as_ref().map_or(0, String::len) + row.stop.reason.len() + 12;
        if json { serde_json::json!(row).to_string().len() } else { place + values.sum::<usize>() }
    };
    let (all, mut size) = (rows.len(), rows.iter().map(cost).sum::<usize>());
    while size > ROOM && rows.len() > 2 {
        size -= cost(&rows.remove(rows.len() / 2));
    }
    let left_out = all - rows.len();
    (left_out > 0).then(|| {
        format!(
            "{left_out} rows from the middle are left out; a smaller count, or a logpoint, shows every one"
        )
    })
}
