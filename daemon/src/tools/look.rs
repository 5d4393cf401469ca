//! `debug_state` and `debug_eval`.

use super::call::{Call, Need, past_lost_stops};
use crate::error::{Code, Error, Result};
use crate::inspect::{Briefing, Told, View, Wants};
use crate::model::*;
use crate::render::fit;
use crate::session::{Session, State};

pub async fn state(call: &Call) -> Result<Told> {
    let session = call.session(Need::Reads).await?;
    past_lost_stops(&session, || state_of(call, &session)).await
}

async fn state_of(call: &Call, session: &Session) -> Result<Told> {
    let args = &call.args;
    if args.has("wait") {
        call.wait(session, |state| state.rests_after(0) && !state.is_working()).await;
    }
    // Frame 0 is also what a client that fills in every argument sends.
    let is_plain = !["thread", "frames", "threads", "scopes"].iter().any(|name| args.has(name))
        && args.number("frame")?.unwrap_or(0usize) == 0;
    let by = call.actor();
    if let Some(outcome) = session.read(move |state| state.outcome_for(&by)).await.filter(|_| is_plain) {
        return Ok(Told::from(&*outcome));
    }
    let wants = Wants {
        everything: is_plain,
        roomy: true,
        thread: args.number("thread")?,
        frame: args.frame()?,
        frames: args.number("frames")?,
        threads: args.has("threads"),
        scopes: args.list("scopes"),
        ..Wants::default()
    };
    let mut told = call.brief(session, &wants).await?;
    if !is_plain && told.report.stop.is_none() {
        told.report.notes.push("frames, threads and scopes can be read only while it is stopped".into());
    }
    Ok(told)
}

pub async fn eval(call: &Call) -> Result<Told> {
    let (args, expressions) = (&call.args, call.expressions()?);
    let assignment = args.text("set").map(assignment).transpose()?;
    if expressions.is_empty() && assignment.is_none() {
        return Err(Error::new(
            Code::BadArgument,
            "debug_eval needs `eval` or `set`",
            r#"give expressions, as in eval=["total"]"#,
        ));
    }
    let page = Page {
        depth: args.number::<u64>("depth")?.map(|depth| depth.min(8)),
        start: args.number("start")?.unwrap_or(0),
        count: args.number("count")?,
    };
    let session = call.session(if assignment.is_some() { Need::Changes } else { Need::Reads }).await?;
    let mut briefing = Briefing::begin(&session, &call.caller).await;
    let stop = session.read(State::require_free_stop).await?;
    let frame = args.frame()?;
    let view = View::open(&session, stop, args.number("thread")?, frame).await?;
    briefing.add_place(&view);
    if let Some((target, expression)) = assignment {
        let after = set(call, &session, &view, target, expression).await?;
        briefing.remember(&view, &after);
        briefing.report.values.push(after);
    }
    briefing.add_values(&view, &expressions, page).await;
    briefing.add_output(500);
    let number = view.stop.number;
    session.read(move |state| state.require_unmoved(number, "evaluated")).await?;
    let mut told = briefing.done();
    if told.report.values.iter().all(|value| value.error.is_some()) {
        let failures: Vec<_> = told
            .report
            .values
            .drain(..)
            .map(|value| format!("{}: {}", value.name, value.error.unwrap_or_default()))
            .collect();
        let failed = Error::new(
            Code::EvalFailed,
            failures.join("\n"),
            "debug_state shows the variables in scope; `frame` chooses another frame",
        );
        told.error = Some(view.trouble().cloned().unwrap_or(failed));
    }
    Ok(told)
}

/// Returns the new value, with what it was.
async fn set(call: &Call, session: &Session, view: &View, target: &str, expression: &str) -> Result<Value> {
    let before = view.glance(target).await;
    let refused = |error: Error| match error.code {
        Code::AdapterError => Error::new(
            Code::EvalFailed,
            format!("`{target}` was not set: {error}"),
            "debug_state shows the variables in scope",
        ),
        _ => error,
    };
    view.set(target, expression).await.map_err(refused)?;
    let was = before.error.is_none().then(|| fit::shorten(&before.value, 80));
    let after = Value { was, ..view.glance(target).await };
    let (by, text) = (call.actor(), format!("set {target} = {}", fit::shorten(&after.value, 120)));
    session.with(move |state| state.log(EntryKind::Edit, Some(&by), text)).await;
    Ok(after)
}

/// The two sides of the first `=` that stands outside brackets and is no comparison.
fn assignment(text: &str) -> Result<(&str, &str)> {
    let mut depth = 0;
    let is_the_sign = |(at, c): &(usize, char)| {
        depth += i32::from("([{".contains(*c)) - i32::from(")]}".contains(*c));
        *c == '='
            && depth == 0
            && !text[at + 1..].starts_with('=')
            && !text[..*at].ends_with(['=', '!', '<', '>'])
    };
    let sides =
        text.char_indices().find(is_the_sign).map(|(at, _)| (text[..at].trim(), text[at + 1..].trim()));
    let is_plain = |(target, value): &(&str, &str)| {
        !value.is_empty() && target.ends_with(|last: char| last.is_alphanumeric() || "_])".contains(last))
    };
    sides
        .filter(is_plain)
        .ok_or_else(|| Error::new(Code::BadArgument, "`set` takes NAME = VALUE", "write it as `x = x + 1`"))
}
