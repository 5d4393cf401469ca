//! `debug_trace`: its rows against what programs themselves print, and what it leaves behind.

use serde_json::{Value, json};

use crate::support::languages::Tour;
use crate::support::{Client, Reply, Sandbox, eventually};

crate::for_each_language!(hits_calls_and_lines_are_the_programs_own);

fn hits_calls_and_lines_are_the_programs_own(tour: &Tour) {
    let mut agent = tour.sandbox.client();
    let eval = [tour.spell("$i"), tour.spell("$value")];
    let hits = agent.call("trace", tour.target("rows", json!({ "at": [tour.at("row")], "eval": eval })));
    let hits = hits.starts("s1 exited 0 · 200 hits").at_most(4000);
    let printed = tour.sandbox.run("sh", &["-c", &format!("{} rows", tour.command)]);
    let rows: Vec<String> = hits
        .text
        .lines()
        .filter(|line| line.contains(" | "))
        .skip(1)
        .map(|row| row.replace(" | ", " "))
        .collect();
    assert_eq!(rows, printed.lines().take(200).collect::<Vec<_>>());

    let calls = agent.call("trace", tour.target("rows", json!({ "function": "fib" }))).has("9 calls of fib");
    let mut expected = Vec::new();
    fib(4, 0, &mut expected);
    let rows: Vec<&str> = calls.text.lines().filter(|line| line.contains(" · from ")).collect();
    assert_eq!(rows.len(), expected.len(), "{}", calls.text);
    for (row, (depth, n, result)) in rows.iter().zip(expected) {
        assert_eq!(row.len() - row.trim_start().len(), 2 * depth, "{}", calls.text);
        assert!(row.contains(&tour.spell(&format!("fib($n={n}) = {result} · "))), "{}", calls.text);
    }

    let lines = agent.call("trace", tour.target("rows", json!({ "function": "fib", "call": 2 })));
    let lines = lines.has(&tour.spell("fib($n=3) from"));
    let rows: Vec<&str> = lines.text.lines().filter(|line| line.get(3..4) == Some("|")).collect();
    assert!(rows[0].contains("n < 2") && rows.last().unwrap().ends_with("→ returned 2"), "{}", lines.text);

    let function = if tour.language.id == "ruby" { "fail_with" } else { "fail" };
    let failing = agent.call("trace", tour.target("throw", json!({ "function": function })));
    let rows: Vec<&str> = failing.text.lines().filter(|line| line.contains(" · from ")).collect();
    assert!(rows.last().unwrap().contains("=6) raised "), "{}", failing.text);
    let caught = match tour.language.name {
        "C" => "raised SIGABRT",
        "Rust" => "fail(n=1)",
        "Go" => "raised panic: boom 1 · from",
        _ => "boom 2 · from",
    };
    assert!(rows[0].contains(caught), "{}", failing.text);
    tour.sandbox.assert_nothing_left();
}

fn fib(n: u32, depth: usize, calls: &mut Vec<(usize, u32, u32)>) -> u32 {
    let own = calls.len();
    calls.push((depth, n, n));
    if n >= 2 {
        calls[own].2 = fib(n - 1, depth + 1, calls) + fib(n - 2, depth + 1, calls);
    }
    calls[own].2
}

fn trace(agent: &mut Client, command: &str, mut question: Value) -> Reply {
    (question["command"], question["wait"]) = (command.into(), 50.into());
    agent.call("trace", question)
}

/// Every row of a JSON reply, from its file if it has one.
fn all_rows(reply: &Reply) -> Vec<Value> {
    let trace = &reply.json()["trace"];
    match trace["file"].as_str() {
        Some(file) => std::fs::read_to_string(file)
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
        None => trace["rows"].as_array().unwrap().clone(),
    }
}

fn number(value: &Value) -> i64 {
    value.as_str().unwrap_or_else(|| panic!("{value}")).parse().unwrap()
}

#[test]
fn exceptions_limits_and_generators_show_only_what_was_seen() {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture("shapes.py"), sandbox.client());
    let mut ask = |mode: &str, question| trace(&mut agent, &format!("{command} {mode}"), question);
    ask("raising", json!({ "function": "guarded" })).has("guarded(n=1) = 10 ·").has("guarded(n=2) = -1 ·");
    ask("raising", json!({ "function": "sink" }))
        .has("\nsink(n=2) raised KeyError: 2 ·")
        .has("    sink(n=0) raised KeyError: 2 ·");
    ask("raising", json!({ "function": "sink", "limit": 2 }))
        .has("which is the limit")
        .has("  sink(n=1) · had not returned")
        .lacks("n=0");
    ask("raising", json!({ "function": "guarded", "call": 2 }))
        .has("value = check(n)  → raised KeyError: 2\n")
        .has("value = -1  → value = -1\n")
        .has("return value  → returned -1");
    ask("lazy", json!({ "function": "count" })).has("1 call of count");
    ask("lazy", json!({ "function": "fetch" }))
        .has("2 calls of fetch")
        .has("fetch(n=1) = 2 ·")
        .has("fetch(n=2) = 3 ·");
}

#[test]
fn a_long_trace_that_crashes_is_summed_up_and_saved() {
    let sandbox = Sandbox::new();
    let command = format!("{} crash", sandbox.fixture("shapes.py"));
    let question = json!({ "at": ["shapes.py:\"the share\"", "crash"], "eval": ["n", "share"] });
    let reply = trace(&mut sandbox.client(), &command, question)
        .starts("s1 exited 1 · 602 hits")
        .has("<error: NameError")
        .has("summary of n: 0 to 600, 601 distinct, first error in row 1")
        .has("exception: ZeroDivisionError")
        .at_most(3000);
    let file = reply.text.lines().find_map(|line| line.strip_prefix("all rows: ")).unwrap();
    let saved = std::fs::read_to_string(file).unwrap();
    let n = |line: &str| number(&serde_json::from_str::<Value>(line).unwrap()["values"][0]["value"]);
    assert!(saved.lines().skip(1).map(n).eq((0..=600).rev()));
}

const SQUARES: &str = "#include <pthread.h>
long square(long n) {
    return n * n;
}
void *squares(void *base) {
    for (long n = (long)base; n < (long)base + 10; n++) square(n);
    return 0;
}
int down(int n) {
    return n ? down(n - 1) + 1 : 0;
}
int main(void) {
    pthread_t all[3];
    for (long i = 0; i < 3; i++) pthread_create(all + i, 0, squares, (void *)(100 * i + 100));
    for (int i = 0; i < 3; i++) pthread_join(all[i], 0);
    return down(70) - 70;
}
";

#[test]
fn no_call_on_a_thread_or_in_a_child_is_lost_or_given_anothers_result() {
    let sandbox = Sandbox::new();
    let (python, c) = (sandbox.fixture("shapes.py"), sandbox.program("squares.c", SQUARES));
    let mut agent = Client::connect(sandbox.shim(&["--json"]), "agent");
    for (command, workers) in [(format!("{python} threads"), 3), (format!("{python} children"), 2), (c, 3)] {
        let rows = all_rows(&trace(&mut agent, &command, json!({ "function": "square" })));
        let mut seen: Vec<i64> = rows.iter().map(|row| number(&row["values"][0]["value"])).collect();
        for (row, n) in rows.iter().zip(&seen) {
            let is_right = row["returned"].as_str() == Some(&(n * n).to_string());
            assert!(is_right || row["outcome"] == "its result was not seen", "{command}: {row}");
        }
        seen.sort_unstable();
        assert_eq!(
            seen,
            (1..=workers).flat_map(|worker| 100 * worker..100 * worker + 10).collect::<Vec<_>>(),
            "{command}"
        );
    }
}

#[test]
fn a_recursion_is_followed_below_the_frames_that_a_stop_reads() {
    let sandbox = Sandbox::new();
    let command = sandbox.program("squares.c", SQUARES);
    let mut agent = Client::connect(sandbox.shim(&["--json"]), "agent");
    let rows = all_rows(&trace(&mut agent, &command, json!({ "function": "down" })));
    let found = rows.iter().map(|row| (row["depth"].as_i64().unwrap_or(0), number(&row["returned"])));
    assert!(found.eq((0..=70).map(|depth| (depth, 70 - depth))), "{rows:?}");
}

#[test]
fn lines_of_the_standard_library_agree_with_settrace() {
    let sandbox = Sandbox::new();
    let command = sandbox.fixture("settrace.py");
    let mut agent = Client::connect(sandbox.shim(&["--json"]), "agent");
    for name in ["relpath", "median", "rgb_to_hls", "translate", "monthrange"] {
        let truth: Value =
            serde_json::from_str(&sandbox.run("python3", &["settrace.py", name, "truth"])).unwrap();
        let rows = all_rows(&trace(
            &mut agent,
            &format!("{command} {name}"),
            json!({ "function": name, "lines": true }),
        ));
        let line =
            |row: &Value| row["at"].as_str().unwrap().rsplit(':').next().unwrap().parse::<u64>().unwrap();
        assert_eq!(json!(rows.iter().map(line).collect::<Vec<_>>()), truth["lines"], "{name}");
        assert_eq!(rows.last().unwrap()["returned"], truth["result"], "{name}");
    }
}

#[test]
fn another_client_can_pause_or_end_a_trace_whose_caller_was_killed() {
    for id in ["python", "c_lldb"] {
        let tour = Tour::new(id);
        let pulse = || std::fs::read_to_string(tour.sandbox.project.join("pulse")).ok()?.parse::<u64>().ok();
        let beats_on = |from: u64| eventually("more beats", || pulse().filter(|now| *now > from + 3));
        let question = tour.target("beat", json!({ "at": [tour.at("beat")], "eval": ["n"] }));
        let (mut caller, mut other) = (tour.sandbox.client(), tour.sandbox.client_named("other"));
        caller.start("trace", question.clone());
        let seen = beats_on(0);
        caller.kill();
        beats_on(seen);
        other.call("step", json!({ "action": "pause", "session": "s1", "wait": 50 })).starts("s1 stopped");
        other.call("state", json!({ "session": "s1", "wait": 50 })).starts("s1 stopped");
        let paused = pulse().unwrap_or(seen);
        other
            .call("step", json!({ "action": "continue", "session": "s1", "wait": 0.1 }))
            .starts("s1 running");
        beats_on(paused);

        let question = json!({ "session": "s1", "at": [tour.at("beat")], "eval": ["n"], "wait": 0.1 });
        other.call("trace", question).starts("s1 running · so far ").has("debug_state with wait collects it");
        beats_on(beats_on(eventually("a beat", pulse)));
        tour.sandbox.client_named("third").call("end", json!({ "session": "s1" }));
        other.call("state", json!({ "session": "s1", "wait": 50 })).starts("s1 ended").has(" hits at ");
        tour.sandbox.assert_nothing_left();
    }
}

#[test]
fn every_instance_of_a_generic_function_is_traced() {
    let sandbox = Sandbox::new();
    let source = "fn twice<T: std::ops::Add<Output = T> + Copy>(n: T) -> T {\n    n + n\n}\nfn main() {\n    twice(2u8);\n    twice(30i64);\n}\n";
    let (command, mut agent) = (sandbox.program("app.rs", source), sandbox.client());
    for adapter in ["lldb", "gdb"] {
        let asked = json!({ "command": command, "adapter": adapter, "function": "twice", "wait": 50 });
        agent.call("trace", asked).has("2 calls").has("(n=2) = 4").has("(n=30) = 60");
    }
    agent.launch(&command, &["twice"]).has("(breakpoint 1, hit 1)");
    agent.call("breakpoints", json!({ "remove": "all" }));
    agent.step("continue").has(" exited 0");
    agent.refused(
        "bad-argument",
        "trace",
        json!({ "command": command, "function": "twice", "lines": true, "eval": ["n"] }),
    );
    assert_eq!(sandbox.cli(&["trace", "--function", "twice", "--lines", "true", "--", &command]).0, 2);
}

#[test]
fn a_count_from_optimised_code_is_doubted() {
    let sandbox = Sandbox::new();
    let program = "static int sum(int n) {\n    return n ? n + sum(n - 1) : 0;\n}\n\
                   int main(int count, char **words) {\n    return sum(count + 1) != 3;\n}\n";
    sandbox.write("sum.c", program);
    let mut agent = sandbox.client();
    let mut trace = |flags: &[&str]| {
        sandbox.run("cc", &[&["-g", "sum.c", "-o", "sum"], flags].concat());
        agent.call("trace", json!({ "command": "./sum", "function": "sum" }))
    };
    trace(&["-O2"]).has("sum.c was optimised");
    trace(&["-O2", "-O0"]).has("3 calls of sum").lacks("optimised");
}
