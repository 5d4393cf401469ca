//! `cargo bench [PART...]`: the release build's speed and memory, beside the bare adapter's and the peers' in the same run.
//! It prints Markdown tables, and `docs/benchmark-method.md` has the method. Run `tests/run --install` first.

mod bare;
mod basics;
mod crashes;
mod debuggers;
#[path = "../fake_adapter/main.rs"]
mod fake_adapter;
mod load;
mod measure;
mod peers;
#[path = "../support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod traces;
mod wire;

use std::process::ExitCode;

use measure::Choice;
use support::languages::LANGUAGES;

type Part = (&'static str, fn(&Choice));

const PARTS: &[Part] = &[
    ("basics", basics::run),
    ("debuggers", debuggers::run),
    ("traces", traces::run),
    ("crashes", crashes::run),
    ("peers", peers::run),
    ("load", load::run),
];

fn main() -> ExitCode {
    if std::env::args().any(|word| word == load::ADAPTER_FLAG) {
        fake_adapter::main();
        return ExitCode::SUCCESS;
    }
    // Cargo adds `--bench`.
    let (flags, words): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with("--"));
    if let Some(flag) = flags.iter().find(|flag| !["--bench", "--quick"].contains(&flag.as_str())) {
        eprintln!("`{flag}` is not known; the only flag is --quick");
        return ExitCode::FAILURE;
    }
    let known: Vec<&str> =
        PARTS.iter().map(|part| part.0).chain(LANGUAGES.iter().map(|language| language.id)).collect();
    if let Some(word) = words.iter().find(|word| !known.contains(&word.as_str())) {
        eprintln!("`{word}` is neither a part nor a language; there are: {}", known.join(", "));
        return ExitCode::FAILURE;
    }
    let is_named = |name: &str| words.iter().any(|word| word == name);
    let all_parts = !PARTS.iter().any(|part| is_named(part.0));
    let all_languages = !LANGUAGES.iter().any(|language| is_named(language.id));
    let choice = Choice {
        is_quick: flags.iter().any(|flag| flag == "--quick"),
        languages: LANGUAGES
            .iter()
            .copied()
            .filter(|language| all_languages || is_named(language.id))
            .collect(),
    };
    for (name, run) in PARTS.iter().filter(|part| all_parts || is_named(part.0)) {
        println!("\n### {name}\n");
        run(&choice);
    }
    ExitCode::SUCCESS
}
