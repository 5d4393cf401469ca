//! From the evidence of a crash to what is said of it, and to its signature. Pure.

use std::path::Path;

use super::baseline::{Signature, hash};
use super::evidence::Evidence;
use super::{frames, kind, sanitizer};
use crate::model::*;
use crate::render::fit;

pub fn diagnose(evidence: &Evidence, project: &Path) -> Diagnosis {
    let kind = kind::judge(evidence);
    let (mut stack, stack_is_cut) = frames::listed(evidence, project);
    let found = &evidence.provenance;
    for (index, arguments) in &found.arguments {
        if let Some(listed) = stack.iter_mut().find(|listed| listed.frame.index == *index) {
            listed.arguments.clone_from(arguments);
        }
    }
    let (origins, is_followed) = match sanitizer::origin(evidence, project) {
        Some(seen) if seen.certainty == Certainty::Observed => (vec![seen], false),
        other => (
            found.origins.iter().take(3 - usize::from(other.is_some())).cloned().chain(other).collect(),
            true,
        ),
    };
    let callee = found.callee.clone().filter(|_| is_followed).map(|(function, place)| {
        fit::frame(0, &Frame { function, place: Some(place), ..Frame::default() }, project)
    });
    let place = evidence.frame().and_then(|frame| frame.place.as_ref());

    Diagnosis {
        kind,
        cause: Some(cause(evidence)),
        at: evidence.project_frame.map(|index| frames::view(evidence, index, project)),
        source: place.zip(evidence.statement.as_ref()).map(|(place, text)| SourceLine {
            line: place.line,
            text: fit::clip(text, 160),
            current: true,
        }),
        fault: faulting_frame(evidence, kind).map(|index| frames::view(evidence, index, project)),
        evidence: observations(evidence, kind, project),
        origins,
        callee,
        passed: if is_followed { found.passed.clone() } else { Vec::new() },
        values: fit::scope(evidence.values.clone(), 320).values,
        stack,
        stack_is_cut,
        // A test runner's hooks repeat too, and are no news.
        recursion: frames::recursion(evidence, project).filter(|recursion| {
            kind == CrashKind::StackOverflow
                || recursion
                    .cycle
                    .iter()
                    .any(|frame| evidence.stack.frames[frame.index].origin == Origin::Project)
        }),
        symbols: symbols(evidence),
        ..Diagnosis::default()
    }
}

/// The frame that faulted, where that is not the project's.
fn faulting_frame(evidence: &Evidence, kind: CrashKind) -> Option<usize> {
    let frames = &evidence.stack.frames;
    // What a runtime does in order to report a crash is not where it happened.
    let is_fault = evidence.exception.is_fault() || frames.iter().all(|frame| frame.pc.is_none());
    let index = if is_fault { 0 } else { evidence.project_frame.unwrap_or(0).saturating_sub(1) };
    let is_named = is_fault && !kind::is_wild_call(evidence)
        || evidence.project_frame.is_none()
        || kind == CrashKind::HeapCorruption;
    (is_named && evidence.project_frame != Some(index) && !frames.is_empty()).then_some(index)
}

/// What the debugger, the runtime or a sanitizer saw.
fn observations(evidence: &Evidence, kind: CrashKind, project: &Path) -> Vec<String> {
    let instruction = evidence.instruction.iter().filter(|_| kind != CrashKind::StackOverflow);
    let earlier = crate::render::earlier_exception(&evidence.stack, project);
    let seen = instruction.map(|reading| reading.words.clone()).chain(earlier);
    seen.chain(sanitizer::facts(evidence, project)).chain(kind::remark(evidence)).collect()
}

fn cause(evidence: &Evidence) -> String {
    let Exception { kind: name, message, .. } = &evidence.exception;
    let thread = if evidence.thread > 1 { format!(", in thread {}", evidence.thread) } else { String::new() };
    let sanitizer = kind::sanitizer_heading(evidence).map(|heading| {
        let words = heading
            .split_once("ERROR: ")
            .or(heading.split_once(": runtime error: "))
            .map_or(heading, |(_, words)| words);
        words.split(" on address").next().unwrap_or(words).split(" at pc").next().unwrap_or(words)
    });
    let words = match (sanitizer, evidence.fault_address(), kind::last_words(evidence)) {
        (Some(words), ..) => words.to_owned(),
        _ if kind::has_unnamed_address(evidence) => format!("{name} at an address that no process can have"),
        (_, Some(address), _) if kind::is_wild_call(evidence) => format!("{name} calling {address:#x}"),
        (_, Some(address), _) if evidence.exception.is_bad_access() => {
            let access = evidence.instruction.as_ref().and_then(|reading| reading.access);
            format!("{name} {} {address:#x}", access.unwrap_or("at"))
        }
        (_, _, Some(words)) if name == "SIGABRT" => format!("{name}: {words}"),
        _ if message.is_empty() => name.clone(),
        _ if name == "panic" && kind::judge(evidence) == CrashKind::Panic => message.clone(),
        _ => format!("{name}: {message}"),
    };
    format!("{}{thread}", fit::clip(&words, 400))
}

fn symbols(evidence: &Evidence) -> Option<String> {
    let frame = evidence.frame()?;
    let module = evidence
        .modules
        .get(evidence.project_frame?)?
        .as_ref()
        .and_then(|(module, _)| Path::new(module).file_name());
    match (&frame.place, &evidence.statement) {
        (None, _) => Some(format!(
            "{} has no debug information; rebuild it with -g and do not strip it",
            module?.to_string_lossy()
        )),
        (Some(place), None) => Some(format!(
            "{} is not on this machine; `source_map` or a rebuild here brings it",
            place.file.display()
        )),
        _ => None,
    }
}

pub fn statement_hash(statement: &str) -> String {
    hash(&statement.split_whitespace().collect::<String>(), 4)
}

pub fn signature(evidence: &Evidence, diagnosis: &Diagnosis, project: &Path) -> Signature {
    // Numbers and addresses change from run to run, and a closure's number with each edit.
    let words = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.starts_with(|first: char| first.is_numeric()))
            .map(|word| word.trim_end_matches(|c: char| c.is_numeric()))
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let overflow = diagnosis.recursion.as_ref().filter(|_| diagnosis.kind == CrashKind::StackOverflow);
    // Which of a cycle's functions finds the stack full is chance.
    let mut functions: Vec<&str> = match overflow {
        Some(recursion) => recursion.cycle.iter().map(|frame| &*frame.function).collect(),
        None => diagnosis.stack.iter().take(2).map(|listed| &*listed.frame.function).collect(),
    };
    if overflow.is_some() {
        functions.sort();
    }
    let exception = &evidence.exception;
    // An assertion that fails with other values, after a wrong fix or for another input, still fails.
    let message = if exception.is_signal() || overflow.is_some() || diagnosis.kind == CrashKind::Assertion {
        ""
    } else {
        &exception.message
    };
    let name = if exception.is_signal() || exception.kind == "runtime check" { "" } else { &exception.kind };
    let place = evidence.frame().and_then(|frame| frame.place.as_ref()).filter(|_| overflow.is_none());
    let last_name = functions
        .first()
        .and_then(|name| name.split(" (").next()?.rsplit(['.', ':', '#', '>']).next())
        .unwrap_or("");
    let is_plain = !last_name.is_empty()
        && last_name.len() <= 60
        && last_name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    Signature {
        kind: diagnosis.kind.to_string(),
        function: if is_plain { last_name.to_owned() } else { "-".into() },
        fingerprint: hash(
            &format!("{} {name} {} {}", diagnosis.kind, words(message), words(&functions.join(" "))),
            6,
        ),
        file: place.map(|place| hash(&shown_path(&place.file, project), 4)).unwrap_or_default(),
        statement: evidence
            .statement
            .as_deref()
            .filter(|_| place.is_some())
            .map(statement_hash)
            .unwrap_or_default(),
        culprit: evidence.culprit.as_deref().map(|culprit| hash(culprit, 2)).unwrap_or_default(),
    }
}

/// The narrowest thing to look at.
pub fn advice(diagnosis: &Diagnosis) -> String {
    let place = |frame: &FrameView| {
        frame.file.as_ref().map_or(frame.function.clone(), |file| format!("{file}:{}", frame.line))
    };
    match (diagnosis.kind, diagnosis.origins.first(), &diagnosis.at) {
        _ if diagnosis.source.is_none() && diagnosis.symbols.is_some() => {
            "get the symbols and sources, then call again".into()
        }
        (CrashKind::StackOverflow, ..) if diagnosis.recursion.is_some() => {
            "find why the recursion's base case is never reached".into()
        }
        (_, Some(origin), Some(at))
            if origin.certainty == Certainty::Observed && diagnosis.kind == CrashKind::UseAfterFree =>
        {
            format!("find why what {} frees is still used at {}", place(&origin.at), place(at))
        }
        (kind, Some(origin), _) if origin.certainty > Certainty::Possible || !is_damage(kind) => {
            match &diagnosis.callee {
                Some(callee) => format!("read {} ({})", callee.function, place(callee)),
                None => format!("read {}", place(&origin.at)),
            }
        }
        (CrashKind::Signal, ..)
            if diagnosis.cause.as_ref().is_some_and(|cause| cause.starts_with("SIGPIPE")) =>
        {
            "find why the reader closed first, or ignore SIGPIPE and handle EPIPE".into()
        }
        (kind, ..)
            if is_damage(kind)
                && !diagnosis.cause.as_ref().is_some_and(|cause| cause.contains("Sanitizer")) =>
        {
            "the damage may be older than the crash: rebuild with -fsanitize=address and call again".into()
        }
        (_, _, Some(at)) => format!("read {} and its callers", place(at)),
        _ => "no frame is the project's; name its folders or modules in `roots`".into(),
    }
}

fn is_damage(kind: CrashKind) -> bool {
    [CrashKind::HeapCorruption, CrashKind::InvalidAccess, CrashKind::UseAfterFree].contains(&kind)
}
