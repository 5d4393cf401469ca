//! From a report to the bytes that a client reads: within a budget, with credentials masked, and
//! with the program's own text unable to pass for ours. Pure; it never asks a debugger anything.

mod comparison;
mod diagnosis;
pub mod fit;
pub mod hang;
mod json;
mod machine;
pub mod mask;
mod sections;
pub mod trace;

use dapmcp_protocol::control::Reply;

pub use self::diagnosis::earlier_exception;
use crate::error::Error;
use crate::model::Report;

/// The most bytes in any reply.
pub const BUDGET: usize = 7500;

#[derive(Clone, Copy)]
pub struct Style {
    pub json: bool,
    pub mask: bool,
}

/// A failure's `report` gives the debug session that it is about, if there is one.
pub fn reply(report: &Report, error: Option<&Error>, style: Style) -> Reply {
    let text =
        if style.json { json::render(report, error, style.mask) } else { text(report, error, style.mask) };
    Reply { text, error: error.map(|error| error.code.name().to_owned()) }
}

/// The live debug sessions, one to a line, for a server's instructions.
pub use sections::session_line;

fn text(report: &Report, error: Option<&Error>, masked: bool) -> String {
    let mut sections = sections::all(report, error);
    for line in sections.iter_mut().flatten() {
        let safe = if masked { fit::escape(&mask::text(line)) } else { fit::escape(line) };
        *line = safe;
    }
    // The sections were each made to fit. Together they may not, and then the longest gives way.
    let size = |section: &Vec<String>| section.iter().map(|line| line.len() + 1).sum::<usize>();
    loop {
        let excess = sections.iter().map(size).sum::<usize>().saturating_sub(BUDGET);
        let Some(longest) = sections.iter_mut().max_by_key(|section| size(section)).filter(|_| excess > 0)
        else {
            return sections.concat().join("\n");
        };
        let room = size(longest).saturating_sub(excess).max(size(longest) / 2);
        cut(longest, room);
    }
}

fn cut(section: &mut Vec<String>, room: usize) {
    const MARK: &str = " … [cut to fit; ask for less at once]";
    let left = room.saturating_sub(MARK.len() + 1);
    let kept = fit::how_many(section.iter().map(|line| line.len() + 1), left);
    section.truncate(kept.max(1));
    if let Some(last) = section.last_mut() {
        let end = if kept == 0 { last.floor_char_boundary(left) } else { last.trim_end_matches(MARK).len() };
        last.replace_range(end.., MARK);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::ids::SessionId;
    use crate::model::*;

    fn hostile() -> impl Strategy<Value = String> {
        ("(\nverdict: fixed|\r|\u{1b}|\u{2028}|\"|é|\\[|.){0,12}", 1usize..300)
            .prop_map(|(text, times)| text.repeat(times))
    }

    fn report(texts: &[String]) -> Report {
        let values = || texts.iter().map(|text| Value::new(text, text)).collect::<Vec<_>>();
        let lines = texts.iter().map(|text| OutputLine { text: Some(text.clone()), ..Default::default() });
        let frames = texts.iter().map(|text| FrameView { function: text.clone(), ..Default::default() });
        Report {
            session: Some(SessionId(3)),
            state: Some(Phase::Stopped),
            stop: Some(StopView { function: texts.concat(), ..Default::default() }),
            notes: texts.to_vec(),
            source: texts
                .iter()
                .map(|text| SourceLine { text: text.clone(), ..Default::default() })
                .collect(),
            locals: Some(ScopeView { values: values(), ..Default::default() }),
            values: values(),
            stack: Some(StackView { frames: frames.collect(), ..Default::default() }),
            output: Some(OutputView { lines: lines.collect(), ..Default::default() }),
            ..Default::default()
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

        #[test]
        fn no_reply_is_over_budget_or_forges_a_label(texts in vec(hostile(), 0..20)) {
            let text = reply(&report(&texts), None, Style { json: false, mask: true }).text;
            prop_assert!(text.len() <= BUDGET && text.starts_with("s3 stopped"));
            prop_assert!(!text.lines().any(|line| line.starts_with("verdict:")));
            prop_assert_eq!(text.find(['\r', '\u{1b}', '\u{2028}']), None);

            let json = reply(&report(&texts), None, Style { json: true, mask: true }).text;
            prop_assert!(json.len() <= BUDGET);
            prop_assert_eq!(&serde_json::from_str::<serde_json::Value>(&json).unwrap()["session"], "s3");
        }

        #[test]
        fn a_shortened_value_fits_and_says_so(text in hostile(), room in 8usize..200) {
            let short = fit::shorten(&text, room);
            prop_assert!(short.len() <= room && (short == text || short.contains('…')));
        }
    }
}
