//! Moves, pauses and waits.

use serde_json::json;

use crate::main_job::ORDERS;
use crate::support::{Sandbox, eventually};

#[test]
fn running_out_of_time_is_a_normal_reply() {
    let sandbox = Sandbox::new();
    let source = "import os, time\ndef nap():\n    while not os.path.exists('wake'):\n        time.sleep(0.01)\nprint('listening')\nnap()\ndone = 1\n";
    let (command, mut agent) = (sandbox.program("server.py", source), sandbox.client());
    agent
        .call("launch", json!({ "command": command, "until": "listening" }))
        .starts("s1 running")
        .has("| listening");
    agent.step("pause").starts("s1 stopped at server.py:").has("(pause");
    agent.step("pause").starts("s1 stopped at server.py:");
    agent.call("restart", json!({ "breakpoints": ["server.py:6"] }));
    agent.call("step", json!({ "action": "over", "wait": 0.2 })).starts("s1 running");
    sandbox.write("wake", "");
    agent.settle().starts("s1 stopped at server.py:7 in <module> (step)");
}

#[test]
fn a_pause_stops_in_a_blocking_call() {
    let sandbox = Sandbox::new();
    let mut agent = sandbox.client();
    let command =
        sandbox.program("app.py", "import os; n = 5\nos.write(1, b'ready\\n'), os.read(0, 1)\nx = 1\n");
    agent.call("launch", json!({ "command": command, "until": "ready" }));
    agent
        .step("pause")
        .starts("s1 stopped at app.py:2 in <module> (pause)")
        .has("waiting inside a call")
        .shows("n = 5");
    agent.eval("n * 2").shows("n * 2 = 10");
    agent.call("step", json!({ "wait": 0.1 })).starts("s1 running");
    agent.call("io", json!({ "send": "x" }));
    agent.settle().starts("s1 stopped at app.py:3 in <module> (step)");
    agent.call("end", json!({}));

    let command = sandbox.program(
        "app.c",
        "#include <stdio.h>\nint main(void) {\n    puts(\"ready\"), getchar();\n    return 0;\n}\n",
    );
    agent.call("launch", json!({ "command": command, "until": "ready" }));
    agent.step("pause").starts("s2 stopped at app.c:3 in main (pause");
    agent.call("io", json!({ "send": "x" }));
    agent.step("over").starts("s2 stopped at app.c:4 in main (step)");
}

#[test]
fn each_over_in_rust_reaches_another_line() {
    let sandbox = Sandbox::new();
    let source = "fn main() {\n    let v = vec![1, 2, 3];\n    let s: i32 = v.iter().map(|x| x * 2).sum();\n    println!(\"{s} {v:?}\");\n    for i in 0..2 {\n        assert_eq!(i * 0, 0, \"{}\", s);\n    }\n}\n";
    let mut agent = sandbox.client();
    agent.launch(&sandbox.program("app.rs", source), &["app.rs:2", "app.rs:3"]);
    for line in [3, 4, 5, 6, 5, 6, 5] {
        agent.step("over").starts(&format!("s1 stopped at app.rs:{line} in app::main")).at_most(400);
    }
    agent.call("step", json!({ "count": 5 })).starts("s1 exited 0");
}

#[test]
fn a_step_is_not_derailed_by_a_logpoint_or_by_library_code() {
    for file in ORDERS {
        let sandbox = Sandbox::new();
        let (command, mut agent) = (sandbox.fixture(file), sandbox.client());
        let call = sandbox.read(file).lines().position(|line| line.contains("amount = price")).unwrap() + 1;
        agent.launch(&command, &[&format!("{file}:{call}")]);
        agent.step("into").has("price (step)").at_most(400);
        agent.call("restart", json!({}));
        agent.call(
            "breakpoints",
            json!({ "add": [format!(r#"{file}:"total += cost" if i == 7"#)], "log": "{cost}" }),
        );
        agent
            .step("over")
            .starts(&format!("s1 stopped at {file}:{} ", call + 1))
            .has("| [log 2] 24")
            .shows("amount = 60300");
    }
}

#[test]
fn continue_after_an_interrupted_step_runs_on() {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture("orders.c"), sandbox.client());
    agent.launch(&command, &[r#"orders.c:"amount = price""#, r#"orders.c:"return total""#]);
    agent.step("over").has("(breakpoint 2, hit 1)");
    agent.call("io", json!({ "eof": true }));
    agent.step("continue").starts("s1 exited 3");
}

#[test]
fn a_count_gives_one_line_for_each_stop() {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture("orders.py"), sandbox.client());
    agent.launch(&command, &[r#"orders.py:"total += cost""#]);
    agent
        .call("step", json!({ "count": 3 }))
        .has("\n1. orders.py:12 in price total = 3\n2. orders.py:9 seen = {'s0': 3}\n3. orders.py:10 ")
        .at_most(500);
    let rows = agent.call("step", json!({ "action": "continue", "count": 190, "eval": ["i", "cost"] }));
    rows.has("\n1. orders.py:11 in price (breakpoint 1, hit 2) i = 1; cost = 6\n")
        .has("\n190. ")
        .has("rows from the middle are left out");
    agent.refused("unsupported", "step", json!({ "action": "instruction" }));
}

#[test]
fn an_instruction_step_gives_the_address() {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture("orders.c"), sandbox.client());
    agent.launch(&command, &[r#"orders.c:"int cost""#]);
    agent.step("instruction").starts("s1 stopped at orders.c:11 ").has(", pc 0x");
    agent.call("state", json!({ "scopes": ["registers"] })).has("\nregisters: ").has("sp = 0x");
}

#[test]
fn a_stop_that_nobody_waited_for_is_shown_before_it_is_left() {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture("orders.py"), sandbox.client());
    agent.call(
        "launch",
        json!({ "command": command, "breakpoints": [r#"orders.py:"owes""#], "until": "name?" }),
    );
    agent.call("io", json!({ "send": "ada\n" }));
    eventually("it stops", || agent.call("sessions", json!({})).text.starts_with("s1 stopped").then_some(()));
    agent.step("continue").starts("s1 stopped").has("not moved").shows("name = 'ada'");
    agent.step("continue").starts("s1 exited 3");
}

#[test]
fn another_thread_can_be_read_and_stepped() {
    let sandbox = Sandbox::new();
    let source = "#include <pthread.h>\nvolatile int go;\nvoid *spin(void *x) {\n    for (int mine = 7;;) {\n        go = 1;\n        go = mine;\n    }\n}\nint main(void) {\n    pthread_t t;\n    pthread_create(&t, 0, spin, 0);\n    while (!go) {}\n    pthread_join(t, 0);\n}\n";
    let mut agent = sandbox.client();
    agent.launch(&sandbox.program("app.c", source), &["app.c:13"]);
    agent
        .call("state", json!({ "threads": true }))
        .has("\nthread 1: app · #0 main app.c:13 (this one)\nthread 2: app · #0 spin app.c:");
    agent.call("eval", json!({ "eval": "mine", "thread": 2 })).shows("mine = 7");
    agent.refused("bad-argument", "state", json!({ "thread": 9 }));
    agent.call("step", json!({ "thread": 2 })).has(" in spin (step, thread 2)");
    agent.call("breakpoints", json!({})).has("1 hit ");
}
