//! The layout of a crash's diagnosis.

use super::sections::{Section, assignment, source};
use crate::model::*;

pub fn place(frame: &FrameView) -> String {
    frame
        .file
        .as_ref()
        .map_or(frame.function.clone(), |file| format!("{file}:{} in {}", frame.line, frame.function))
}

fn assignments(values: &[Value]) -> String {
    values.iter().map(assignment).collect::<Vec<_>>().join("; ")
}

pub fn findings(diagnosis: &Diagnosis) -> Section {
    let mut lines = Vec::new();
    let mut add = |label: &str, text: Option<String>| {
        lines.extend(text.filter(|text| !text.is_empty()).map(|text| format!("{label}{text}")))
    };
    let aside = |text: &Option<String>| text.as_ref().map(|text| format!(" ({text})")).unwrap_or_default();
    add("verdict: ", diagnosis.verdict.map(|verdict| format!("{verdict}{}", aside(&diagnosis.grounds))));
    add("kind: ", Some(format!("{}{}", diagnosis.kind, aside(&diagnosis.cause))));
    add("at: ", diagnosis.at.as_ref().map(place));
    add("", source(diagnosis.source.as_slice()).pop());
    add("fault: ", diagnosis.fault.as_ref().map(|fault| format!("#{} {}", fault.index, place(fault))));
    add("values: ", Some(assignments(&diagnosis.values)));
    diagnosis.evidence.iter().for_each(|evidence| add("evidence: ", Some(evidence.clone())));
    add("recursion: ", diagnosis.recursion.as_ref().map(recursion));
    let unknown = (diagnosis.kind != CrashKind::None).then(|| "unknown".to_owned());
    add("origin: ", diagnosis.origins.first().map(hypothesis).or(unknown));
    diagnosis.origins.iter().skip(1).for_each(|other| add("or: ", Some(hypothesis(other))));
    add("passed: ", Some(diagnosis.passed.join(" > ")));
    let cut = diagnosis.stack_is_cut.then(|| "…".to_owned()).filter(|_| !diagnosis.stack.is_empty());
    add("stack: ", Some(diagnosis.stack.iter().map(frame).chain(cut).collect::<Vec<_>>().join(" < ")));
    add("symbols: ", diagnosis.symbols.clone());
    lines
}

/// What follows the next step.
pub fn fix_loop(diagnosis: &Diagnosis) -> Section {
    let Diagnosis { status, attempts_used, attempts, baseline, .. } = diagnosis;
    let budget = baseline
        .as_ref()
        .map(|_| format!(" ({attempts_used} of {attempts} attempts used)"))
        .unwrap_or_default();
    let status = status.map(|status| format!("status: {status}{budget}"));
    status.into_iter().chain(baseline.iter().map(|baseline| format!("baseline: {baseline}"))).collect()
}

fn hypothesis(hypothesis: &Hypothesis) -> String {
    let mut line = format!("{} ({}): {}", place(&hypothesis.at), hypothesis.certainty, hypothesis.statement);
    line.extend(
        (!hypothesis.inputs.is_empty()).then(|| format!("  with {}", assignments(&hypothesis.inputs))),
    );
    line.extend(hypothesis.why.iter().map(|why| format!(" · {why}")));
    line
}

fn recursion(Recursion { cycle, times, count }: &Recursion) -> String {
    let count = if *count == Count::Exactly { String::new() } else { format!("{count} ") };
    format!("{}, {count}{times} times", cycle.iter().map(place).collect::<Vec<_>>().join(" < "))
}

fn frame(CrashFrame { frame, arguments }: &CrashFrame) -> String {
    let listed: Vec<String> =
        arguments.iter().map(|argument| format!("{}={}", argument.name, argument.value)).collect();
    let arguments = if listed.is_empty() { String::new() } else { format!("({})", listed.join(", ")) };
    let at = frame.file.as_ref().map(|file| format!(" {file}:{}", frame.line)).unwrap_or_default();
    format!("#{} {}{arguments}{at}", frame.index, frame.function)
}

/// The exception that was being handled when the stack's own was raised.
pub fn earlier_exception(stack: &Stack, project: &std::path::Path) -> Option<String> {
    let (message, place) = stack.earlier.as_ref()?;
    let at = place.as_ref().map(|place| format!(" at {}", place.shown(project))).unwrap_or_default();
    Some(format!("it follows from an earlier exception{at}: {}", super::fit::clip(message, 200)))
}
