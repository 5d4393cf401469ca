//! Makes values and stacks small. Every cut leaves a mark.

use std::path::Path;

use crate::model::{Frame, FrameView, More, Origin, ScopeView, Value, shown_path};

/// Control characters as escapes, so that one line stays one line.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => escaped.push(c),
            '\u{2028}' | '\u{2029}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                escaped.extend(c.escape_unicode())
            }
            _ if c.is_control() => escaped.extend(c.escape_default()),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// The start of `text`, in at most `room` bytes.
pub fn clip(text: &str, room: usize) -> String {
    match text.len() <= room {
        true => text.to_owned(),
        false => format!("{}…", &text[..text.floor_char_boundary(room.saturating_sub('…'.len_utf8()))]),
    }
}

/// How many items, from the first on, fit into `room` bytes, given what each costs.
pub fn how_many(costs: impl IntoIterator<Item = usize>, mut room: usize) -> usize {
    costs.into_iter().map_while(|cost| room.checked_sub(cost).map(|rest| room = rest)).count()
}

/// A point between two items of a value, and the brackets that are open there.
struct Seam {
    at: usize,
    closers: String,
}

fn seams(text: &str) -> impl Iterator<Item = Seam> {
    let (mut closers, mut quote, mut escaped) = (String::new(), None, false);
    text.char_indices().filter_map(move |(at, c)| {
        match (quote, c) {
            (Some(_), _) if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) => quote = Some(open).filter(|open| *open != c),
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[' | '{') => {
                closers.insert(
                    0,
                    match c {
                        '(' => ')',
                        '[' => ']',
                        _ => '}',
                    },
                );
                // The length in `list[200]` is not an item.
                let is_length = c == '[' && text[..at].ends_with(|c: char| c.is_alphanumeric());
                return (!is_length).then(|| Seam { at: at + 1, closers: closers.clone() });
            }
            (None, ')' | ']' | '}') if closers.starts_with(c) => drop(closers.remove(0)),
            (None, ' ') if text[..at].ends_with(',') => {
                return Some(Seam { at: at + 1, closers: closers.clone() });
            }
            _ => {}
        }
        None
    })
}

/// A value in at most `room` bytes, cut between items where it has any, with its brackets closed.
pub fn shorten(text: &str, room: usize) -> String {
    if text.len() <= room {
        return text.to_owned();
    }
    // Whether the outer containers have more is not known here, so none may look whole.
    let ending =
        |seam: &Seam| format!("…{}", seam.closers.chars().map(String::from).collect::<Vec<_>>().join(", …"));
    let fitting =
        seams(text).take_while(|seam| seam.at < room).filter(|seam| seam.at + ending(seam).len() <= room);
    // Prefer a shallow seam, if it does not waste too much.
    let best = fitting.max_by_key(|seam| seam.at as isize - (seam.closers.len() * room / 3) as isize);
    best.map_or_else(|| clip(text, room), |seam| format!("{}{}", &text[..seam.at], ending(&seam)))
}

/// Where two values first differ. One that was cut agrees with any value that goes on from there.
pub fn difference(old: &str, new: &str) -> Option<usize> {
    let common = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
    let common = new.floor_char_boundary(common);
    let ends_here = |text: &str| &text[common..] == "…";
    (old != new && !ends_here(old) && !ends_here(new)).then_some(common)
}

/// A changed variable. Of long values only the part that differs is kept.
pub fn change(old: Option<&Value>, new: &Value, room: usize) -> Option<Value> {
    let Some(old) = old else { return Some(Value::new(&new.name, shorten(&new.value, room))) };
    let (old, name, new) = (old.value.as_str(), &new.name, new.value.as_str());
    difference(old, new)?;
    // `list[3] […]` and `list[4] […]` differ in their heads, but the news is in their items.
    let head = |text: &str| {
        text.find("] ").filter(|end| *end < 40 && !text[..*end].contains(' ')).map_or(0, |end| end + 2)
    };
    let (old_items, new_items) = (&old[head(old)..], &new[head(new)..]);
    let from = difference(old_items, new_items).unwrap_or(0);
    let grew = old_items.len() - from.min(old_items.len()) <= 1 && old.len() < new.len() && old.len() > 24;
    let (value, was) = match seams(new_items)
        .take_while(|seam| seam.at <= from + 2 * usize::from(grew))
        .last()
    {
        Some(seam) if new.len() + if grew { 0 } else { old.len() } > room && seam.at > 8 => {
            let outer = seams(new_items)
                .take_while(|outer| outer.at <= seam.at)
                .filter(|outer| outer.closers.len() == 1);
            let at =
                outer.last().filter(|outer| seam.at - outer.at < room / 3).map_or(seam.at, |outer| outer.at);
            let rest = |items: &str| shorten(items.get(at..).unwrap_or(""), room / 2);
            let opening = if new_items.starts_with(['[', '{', '(']) { &new_items[..1] } else { "" };
            (
                format!("{}{opening}…, {}", &new[..head(new)], rest(new_items)),
                format!("{}…, {}", &old[..head(old)], rest(old_items)),
            )
        }
        None if from > room / 3 && new.len() > room => {
            let rest =
                |text: &str| format!("…{}", clip(&text[text.floor_char_boundary(from - 8)..], room / 2));
            (rest(new_items), rest(old_items))
        }
        _ => (shorten(new, room), shorten(old, (room / 2).max(from + head(old) + 16).min(room))),
    };
    Some(Value { was: Some(was).filter(|_| !grew), ..Value::new(name, value) })
}

/// Fits variables into about `room` bytes. Long values give way first, then the last variables.
pub fn scope(mut values: Vec<Value>, room: usize) -> ScopeView {
    const NARROWEST: usize = 24;
    let widest = (room / 6).clamp(72, 200);
    let cost = |value: &Value, width: usize| {
        value.name.len()
            + 5
            + value.value.len().min(width)
            + value.was.as_ref().map_or(0, |was| was.len() + 7)
    };
    let total = |values: &[Value], width| values.iter().map(|value| cost(value, width)).sum::<usize>();
    let fitting = how_many(values.iter().map(|value| cost(value, NARROWEST)), room);
    let omitted = values.split_off(fitting.max(1).min(values.len()));
    let width = (NARROWEST..=widest)
        .rev()
        .step_by(8)
        .find(|width| total(&values, *width) <= room)
        .unwrap_or(NARROWEST);
    for value in values.iter_mut().filter(|value| value.was.is_none()) {
        // A cut number is another number, and a cut mask is no mask.
        let is_atom = !value.value.contains([' ', '"', '\'']) || value.value.contains(super::mask::OPENING);
        if !is_atom || value.value.len() >= 48 {
            value.value = shorten(&value.value, width);
        }
    }
    let named = omitted[..how_many(omitted.iter().map(|value| value.name.len() + 2), room / 4)]
        .iter()
        .map(|value| value.name.clone());
    ScopeView { values, omitted: named.collect(), omitted_count: omitted.len(), ..Default::default() }
}

/// Fits a value and its children into about `room` bytes, and returns the bytes used. Children are
/// narrowed first; then the last are left to the next page, counted from `start`.
pub fn tree(value: &mut Value, start: u64, room: usize, json: bool) -> usize {
    fn size(value: &Value, each: usize) -> usize {
        let own = value.name.len() + value.value.len() + value.error.as_ref().map_or(0, String::len);
        own + each
            + if value.more.is_some() { 40 } else { 0 }
            + value.children.iter().map(|child| size(child, each)).sum::<usize>()
    }
    fn narrow(value: &mut Value, width: usize) {
        value
            .children
            .iter_mut()
            .for_each(|child| (child.value = shorten(&child.value, width), narrow(child, width)).0);
    }
    let (each, room) = (if json { 28 } else { 8 }, room.max(60));
    value.name = clip(&value.name, 200);
    value.value = shorten(&value.value, room);
    for width in [300, 160, 100] {
        if size(value, each) > room {
            narrow(value, width);
        }
    }
    let mut used = size(value, each);
    while used > room && value.children.len() > 1 {
        used -= value.children.pop().map_or(0, |child| size(&child, each));
        let count = value.more.map_or(Some(0), |more| more.count).map(|count| count + 1);
        value.more = Some(More { start: start + value.children.len() as u64, count });
    }
    if let ([only], true) = (&mut value.children[..], used > room) {
        tree(only, 0, room, json);
    }
    size(value, each)
}

pub fn frame(index: usize, frame: &Frame, project: &Path) -> FrameView {
    FrameView {
        index,
        function: clip(&frame.function, 100),
        file: frame.place.as_ref().map(|place| shown_path(&place.file, project)),
        line: frame.place.as_ref().map_or(0, |place| place.line),
        ..Default::default()
    }
}

/// Frames from index `first` on. A recursion becomes one entry, and with `fold` so does each run of
/// library frames, but for frame `keep`.
pub fn frames(frames: &[Frame], first: usize, keep: usize, fold: bool, project: &Path) -> Vec<FrameView> {
    let fold = fold && frames.iter().any(|frame| frame.origin == Origin::Project);
    let numbered: Vec<(usize, &Frame)> = (first..).zip(frames).collect();
    let folds = |(index, frame): &(usize, &Frame)| fold && frame.origin != Origin::Project && *index != keep;
    let repeats = |a: &Frame, b: &Frame| a.function == b.function && a.place == b.place;
    let runs = numbered.chunk_by(|a, b| folds(a) && folds(b) || repeats(a.1, b.1));
    runs.map(|run| {
        let count = if run.len() > 1 { run.len() } else { 0 };
        // The outermost library frame is the one that the project called.
        let (index, called) = (run[0].0, run[run.len() - 1].1);
        match folds(&run[0]) {
            true => FrameView {
                index,
                function: clip(&called.function, 60),
                count,
                library: true,
                ..Default::default()
            },
            false => FrameView { count, ..frame(index, run[0].1, project) },
        }
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_cut_between_items() {
        assert_eq!(shorten("list[200] [{'a': 1}, {'a': 2}, {'a': 3}]", 30), "list[200] [{'a': 1}, …]");
        assert_eq!(shorten("['a, b, c, d, e, f, g', 2]", 14), "[…]");
        assert_eq!(shorten("'a long string of words'", 12), "'a long s…");
    }

    fn changed(old: &str, new: &str) -> Option<(String, Option<String>)> {
        change(Some(&Value::new("v", old)), &Value::new("v", new), 40)
            .map(|change| (change.value, change.was))
    }

    #[test]
    fn a_change_deep_in_a_value_is_what_is_shown() {
        let list = |items: &[u32]| format!("list[{}] {items:?}", items.len());
        let mut items: Vec<u32> = (100..120).collect();
        let before = list(&items);
        items[18] = 7;
        assert_eq!(
            changed(&before, &list(&items)),
            Some(("list[20] […, 7, 119]".into(), Some("list[20] …, 118, 119]".into())))
        );
        let before = list(&items);
        items.push(5);
        assert_eq!(changed(&before, &list(&items)), Some(("list[21] […, 5]".into(), None)));
    }

    #[test]
    fn seeing_more_of_a_value_is_no_change() {
        assert_eq!(changed("[1, 2, …", "[1, 2, 3, 4]"), None);
        assert_eq!(changed("1", "12"), Some(("12".into(), Some("1".into()))));
    }
}
