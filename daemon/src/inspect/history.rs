//! A history in few lines: a move and its stop are one, and so are repeated moves.

use crate::ids::ClientId;
use crate::model::{Entry, EntryKind, HistoryLine};
use crate::render::fit;

/// Each line carries the number and time of its last entry.
pub fn condense(entries: &[Entry]) -> Vec<Entry> {
    let mut lines: Vec<Entry> = Vec::new();
    let mut streak = (String::new(), 0);
    let mut entries = entries.iter().peekable();
    while let Some(entry) = entries.next() {
        let mut line = entry.clone();
        if let Some(stop) =
            entries.next_if(|next| entry.kind == EntryKind::Move && next.kind == EntryKind::Stop)
        {
            let repeats = streak.0 == entry.text
                && lines.last().is_some_and(|last| last.kind == EntryKind::Move && last.by == entry.by);
            streak = (entry.text.clone(), if repeats { lines.pop().map_or(0, |_| streak.1) + 1 } else { 1 });
            let times = if streak.1 > 1 { format!(" {} times", streak.1) } else { String::new() };
            line = Entry {
                seq: stop.seq,
                time: stop.time,
                text: format!("{}{times}, {}", entry.text, stop.text),
                ..line
            };
        } else {
            streak = (String::new(), 0);
        }
        lines.push(line);
    }
    lines
}

pub fn line(entry: &Entry, now: u64, room: usize) -> HistoryLine {
    let seconds_ago = now.saturating_sub(entry.time) / 1000;
    HistoryLine { seq: entry.seq, text: fit::clip(&entry.text, room), by: entry.by.clone(), seconds_ago }
}

/// What other clients did. Nothing if none of them did anything.
pub fn meanwhile(unseen: &[Entry], client: ClientId) -> Vec<String> {
    const LISTED: usize = 5;
    let mut lines = condense(unseen);
    lines.retain(|line| line.client != Some(client) && line.kind != EntryKind::Note);
    // What the program did last is in the reply's first line.
    lines.truncate(lines.iter().rposition(|line| line.by.is_some()).map_or(0, |last| last + 1));
    let earlier: Vec<Entry> = lines.drain(..lines.len().saturating_sub(LISTED)).collect();
    let cut =
        earlier.first().map(|_| format!("{} earlier actions (debug_sessions with session)", earlier.len()));
    let told = lines
        .iter()
        .map(|line| format!("{} {}", line.by.as_deref().unwrap_or("it"), fit::clip(&line.text, 160)));
    cut.into_iter().chain(told).collect()
}

/// The `most` lines that help most to carry on: the latest, but findings before moves.
pub fn highlights(entries: &[Entry], now: u64, most: usize) -> Vec<HistoryLine> {
    let mut lines = condense(entries);
    // The start and the present are told elsewhere in the reply.
    lines.pop_if(|last| last.by.is_none());
    lines.retain(|line| {
        line.kind != EntryKind::Note && line.seq > 1 && !line.text.starts_with("added breakpoint")
    });
    while lines.len() > most {
        let older = &lines[..lines.len() - most / 3];
        lines.remove(
            older
                .iter()
                .position(|line| !matches!(line.kind, EntryKind::Eval | EntryKind::Edit))
                .unwrap_or(0),
        );
    }
    lines.iter().map(|entry| line(entry, now, 220)).collect()
}
