//! `cargo bench`: the release build's speed and memory, beside the bare adapter's in the same run.
//! It prints a table of medians. Run `tests/run --install` first.

mod bare;
#[path = "../support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

use std::time::Instant;

use serde_json::json;
use support::{Sandbox, processes};

const STEPS: usize = 300;

fn milliseconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64() * 1000.0, result)
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The rest of what is resident is code, which all shims and the daemon share.
fn memory(pid: u32) -> String {
    let [resident, own] = ["VmRSS", "RssAnon"].map(|field| processes::kilobytes(pid, field) as f64 / 1024.0);
    format!("{resident:.1} MB resident, {own:.1} MB of it private")
}

fn start_and_memory() {
    let sandbox = Sandbox::new();
    let list = || {
        milliseconds(|| {
            let mut agent = sandbox.client();
            (agent.request("tools/list", json!({}))["result"].to_string().len(), agent)
        })
    };
    let cold = (0..20).map(|_| (sandbox.cli(&["daemon", "stop"]), list().0).1).collect();
    println!(
        "| Shim start to `tools/list`, daemon running | {:.1} ms | | |",
        median((0..200).map(|_| list().0).collect())
    );
    println!("| The same, with no daemon yet | {:.1} ms | | |", median(cold));
    sandbox.cli(&["daemon", "stop"]);
    let (_, (bytes, mut agent)) = list();
    println!("| `tools/list` | {bytes} bytes | | |");
    println!("| Idle daemon | {} | | |", memory(sandbox.daemon_pid().unwrap()));
    agent.launch(&sandbox.fixture("orders.py"), &["orders.py:11"]);
    (0..50).for_each(|_| drop(agent.step("over")));
    println!("| Shim, after a launch and 50 steps | {} | | |", memory(agent.shim.id()));
}

/// The two take turns, so that a busy moment costs both alike.
fn stepping(language: &str, file: &str) {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture(file), sandbox.client());
    let line = sandbox.read(file).lines().position(|line| line.contains("total += cost")).unwrap() + 1;
    let mut first_stops = [Vec::new(), Vec::new()];
    let mut adapter = None;
    for _ in 0..7 {
        drop((adapter.take(), agent.attempt("end", json!({}))));
        first_stops[0]
            .push(milliseconds(|| agent.launch(&command, &[&format!("{file}:{line}")]).has(" stopped ")).0);
        first_stops[1].push(milliseconds(|| adapter = Some(bare::Adapter::stop_at(&sandbox, file, line))).0);
    }
    agent.call("breakpoints", json!({ "remove": "all" }));
    let (mut adapter, mut steps, mut sizes) = (adapter.unwrap(), [Vec::new(), Vec::new()], Vec::new());
    for _ in 0..STEPS {
        let (time, reply) = milliseconds(|| agent.step("over"));
        steps[0].push(time);
        sizes.push(reply.has("(step)").text.len() as f64);
        steps[1].push(milliseconds(|| adapter.step()).0);
    }
    for (task, times) in
        [("launch to the first stop with locals", first_stops), ("a step with locals", steps)]
    {
        let [ours, floor] = times.map(median);
        println!("| {language}: {task} | {ours:.1} ms | {floor:.1} ms | {:.2} |", ours / floor);
    }
    println!("| {language}: a step's reply | {} bytes | | |", median(sizes));
}

fn main() {
    println!("| Task | dapmcp | Bare adapter | Ratio |\n|---|---|---|---|");
    start_and_memory();
    stepping("Python", "orders.py");
    stepping("C", "orders.c");
}
