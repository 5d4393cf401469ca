//! Follows a statement through edits to its file.

use super::SourceFile;
use crate::model::Anchor;

const NEIGHBOURS: usize = 3;

pub fn anchor(file: &SourceFile, line: u32) -> Anchor {
    let text = |(_, text): (u32, &str)| text.chars().take(200).collect::<String>();
    Anchor {
        text: file.line(line).map(|found| text((line, found.trim()))).unwrap_or_default(),
        before: file.statements().rev().filter(|(at, _)| *at < line).take(NEIGHBOURS).map(text).collect(),
        after: file.statements().filter(|(at, _)| *at > line).take(NEIGHBOURS).map(text).collect(),
        within: file.within(line),
    }
}

/// Where the statement that was at `line` is now, with its new anchor. The statement itself may
/// have been changed, if its neighbours vouch for it. `None` when it is gone.
pub fn follow(file: &SourceFile, old: &Anchor, line: u32) -> Option<(u32, Anchor)> {
    let statements: Vec<(u32, &str)> = file.statements().collect();
    let is = |index: Option<usize>, wanted: Option<&String>| {
        let found = index.and_then(|index| statements.get(index));
        found.zip(wanted).is_some_and(|((_, text), wanted)| text.chars().take(200).eq(wanted.chars()))
    };
    let scored = statements.iter().enumerate().filter_map(|(index, (at, _))| {
        let fits = is(Some(index), Some(&old.text))
            || is(index.checked_sub(1), old.before.first())
            || is(Some(index + 1), old.after.first());
        let new = fits.then(|| anchor(file, *at))?;
        Some((likeness(old, &new)?, std::cmp::Reverse(at.abs_diff(line)), *at, new))
    });
    scored.max_by_key(|(score, nearness, ..)| (*score, *nearness)).map(|(_, _, at, new)| (at, new))
}

fn likeness(old: &Anchor, new: &Anchor) -> Option<usize> {
    let run = |a: &[String], b: &[String]| a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let (above, below) = (run(&old.before, &new.before), run(&old.after, &new.after));
    let same_function = old.within == new.within;
    let context = above + below + 8 * usize::from(same_function);
    if new.text == old.text {
        // The same words in another function, among other lines, are another statement.
        return (context > 0).then_some(context + 7);
    }
    let was_a_neighbour = old.before.contains(&new.text) || old.after.contains(&new.text);
    let similar = strsim::normalized_levenshtein(&old.text, &new.text) >= 0.5;
    (same_function && !was_a_neighbour && (similar || above > 0 && below > 0)).then_some(context)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str =
        "def a():\n    n = 0\n    n += 1\n    return n\ndef b():\n    n = 5\n    n += 1\n    return -n\n";

    fn moved(line: u32, edited: &str) -> Option<u32> {
        let read = |text| SourceFile::new(text, "a.py".as_ref());
        follow(&read(edited), &anchor(&read(OLD), line), line).map(|(line, _)| line)
    }

    #[test]
    fn a_twin_that_lands_on_the_old_line_is_not_taken() {
        assert_eq!(moved(7, &format!("import x\n\n\n\n{OLD}")), Some(11));
    }

    #[test]
    fn a_statement_that_was_itself_edited_is_followed() {
        assert_eq!(
            moved(7, &format!("# new\n{}", OLD.replace("5\n    n += 1", "5\n    n *= step"))),
            Some(8)
        );
    }

    #[test]
    fn a_deleted_statement_is_gone() {
        assert_eq!(moved(7, &OLD.replace("5\n    n += 1\n", "5\n")), None);
    }
}
