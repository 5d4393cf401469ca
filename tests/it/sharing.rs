//! Several clients on one debug session.

use serde_json::json;

use crate::support::{Client, Sandbox, eventually};

/// Two instances of one agent, both of which have seen the stop at line 11.
fn two_agents() -> (Sandbox, Client, Client) {
    let sandbox = Sandbox::new();
    let (command, mut first, mut second) = (sandbox.fixture("orders.py"), sandbox.client(), sandbox.client());
    first.launch(&command, &["orders.py:11"]);
    second.call("state", json!({}));
    (sandbox, first, second)
}

#[test]
fn breakpoints_merge_and_views_are_each_client_s_own() {
    for file in ["orders.py", "orders.c"] {
        let sandbox = Sandbox::new();
        let (command, mut first, mut second) = (sandbox.fixture(file), sandbox.client(), sandbox.client());
        let at = |text: &str, condition: &str| format!(r#"{file}:"{text}" if {condition}"#);
        first.launch(&command, &[&at("total += cost", "i % 4 == 0")]);
        second.call("state", json!({ "frame": 1 })).has(" in main (").lacks("cost = 3");
        let listed = second.call(
            "breakpoints",
            json!({ "add": [at("total += cost", "i == 2"), at("cost = item", "i == 3")] }),
        );
        listed.has("1 hit · by agent\n").has("0 hits · by agent#2");
        first.eval("cost").shows("cost = 3").has("\nmeanwhile: agent#2 added breakpoint 2 (");
        for (breakpoint, i) in [(2, 2), (3, 3), (1, 4)] {
            first
                .step("continue")
                .has(&format!("(breakpoint {breakpoint}, hit "))
                .shows(&format!("i = {i}"))
                .lacks("meanwhile");
        }
        second
            .call("breakpoints", json!({ "remove": ["all"] }))
            .has("\nbreakpoint 1: ")
            .lacks("\nbreakpoint 2")
            .has("agent continued 3 times");
        first.step("continue").shows("i = 8");
        second.call("breakpoints", json!({ "remove": [1] }));
        first.call("breakpoints", json!({})).has("meanwhile: agent#2 removed breakpoint 1 (").has("agent's)");
    }
}

#[test]
fn a_stop_that_another_client_made_is_shown_before_it_is_left() {
    let (_sandbox, mut first, mut second) = two_agents();
    second.step("over").starts("s1 stopped at orders.py:12");
    let held = first.step("over").starts("s1 stopped at orders.py:12").has("not moved").shows("total = 3");
    held.has("\nmeanwhile: agent#2 stepped over, stopped at orders.py:12");
    first.step("over").starts("s1 stopped at orders.py:9").lacks("meanwhile");
}

#[test]
fn a_debug_session_is_implied_only_when_that_is_safe() {
    let (sandbox, mut first, mut second) = two_agents();
    let mut stranger = sandbox.client_named("stranger");
    for (tool, arguments) in [
        ("breakpoints", json!({ "add": "orders.py:12" })),
        ("eval", json!({ "set": "total = 1" })),
        ("io", json!({ "send": "x" })),
    ] {
        stranger.refused("which-session", tool, arguments).has("s1 stopped at orders.py:11");
    }
    stranger
        .step("continue")
        .starts("s1 stopped at orders.py:11")
        .has("not moved")
        .has("command: python3 orders.py");
    second.refused("which-session", "end", json!({})).has("another connected client started");
    second.refused("which-session", "restart", json!({}));

    second
        .call("launch", json!({ "command": "orders.py", "breakpoints": ["orders.py:19"], "name": "other" }));
    first
        .refused("which-session", "step", json!({}))
        .has("\n| s1 stopped at orders.py:11")
        .has("\n| s2 stopped at orders.py:19")
        .has("named other");
    first.call("sessions", json!({})).has("clients: agent, agent#2, stranger");
    first.call("end", json!({ "session": "other" })).starts("s2 ended");
    drop(first);
    eventually("the starter is seen to be gone", || {
        (!second.attempt("end", json!({})).is_error).then_some(())
    });
}

#[test]
fn a_restarted_instance_gets_its_own_breakpoints_back() {
    let (sandbox, first, mut second) = two_agents();
    second.call("breakpoints", json!({ "add": "orders.py:12" }));
    for (agent, left) in [(first, 1), (second, 0)] {
        agent.kill();
        eventually("it is gone", || {
            (sandbox.cli(&["daemon", "status", "--json"]).1.json()["clients"] == left).then_some(())
        });
    }
    let mut restarted = sandbox.client();
    restarted
        .call("breakpoints", json!({ "session": "s1", "remove": "all" }))
        .has("\nbreakpoint 1: ")
        .lacks("\nbreakpoint 2: ");
}

#[test]
fn a_newcomer_learns_what_was_tried_and_found() {
    let (sandbox, mut first, mut second) = two_agents();
    first.eval("len(items) + 1");
    second.call("eval", json!({ "set": "total = 500" }));
    (0..20).for_each(|turn| drop(first.step(if turn % 2 == 0 { "over" } else { "continue" })));
    let mut newcomer = sandbox.client_named("newcomer");
    let briefing = newcomer
        .call("state", json!({}))
        .has("command: python3 orders.py · started by agent")
        .has("breakpoint 1: orders.py:11");
    briefing
        .has("agent evaluated at orders.py:11: len(items) + 1 = 201")
        .has("agent#2 set total = 500")
        .has("| pricing")
        .at_most(2200);
    newcomer
        .call("sessions", json!({ "session": "s1" }))
        .has("  1. agent started python3 orders.py")
        .has("= 201");
    newcomer.call("sessions", json!({ "session": "s1", "since": 6 })).has("history:\n  6. ");
}

#[test]
fn one_client_s_pause_answers_another_s_wait() {
    let sandbox = Sandbox::new();
    let (mut first, mut second) = (sandbox.client(), sandbox.client_named("person"));
    first.launch(
        &sandbox.program("spin.c", "int main(void) {\n    volatile int n = 0;\n    for (;;) n++;\n}\n"),
        &["spin.c:2"],
    );
    let waiting = first.start("step", json!({ "action": "continue", "wait": 50 }));
    eventually("it runs", || sandbox.cli(&["sessions"]).1.text.starts_with("s1 running").then_some(()));
    second.step("pause").starts("s1 stopped at spin.c:3 in main (pause)");
    first.reply(waiting).starts("s1 stopped at spin.c:3").has("meanwhile: person paused");
}

#[test]
fn long_work_holds_a_lease_that_pause_and_end_override() {
    let sandbox = Sandbox::new().with_fake_adapter(&[]);
    let (mut first, mut second) = (sandbox.client(), sandbox.client_named("person"));
    first.launch(&sandbox.program("a.fake", "one\ngoto 2\n"), &["a.fake:1"]);
    second.call("state", json!({}));
    first
        .call("step", json!({ "action": "continue", "count": 5, "wait": 0.05 }))
        .starts("s1 running")
        .has("busy, held by agent");
    second.refused("busy", "step", json!({})).has("busy, held by agent for 5 moves");
    second.refused("busy", "restart", json!({ "session": "s1" }));
    second.step("pause").starts("s1 stopped");
    first.settle().starts("s1 stopped").has("1 of the 5 stops were made").has("person paused");

    let working = first.start("step", json!({ "action": "continue", "count": 5, "wait": 50 }));
    eventually("it is busy", || second.call("state", json!({})).text.contains("busy").then_some(()));
    second.call("end", json!({ "session": "s1" })).starts("s1 ended");
    first.reply(working).starts("s1 ended · person killed the program");
}

#[test]
fn work_finishes_and_cleans_up_after_its_caller_is_killed() {
    let sandbox = Sandbox::new();
    let mut agent = sandbox.client();
    let command = sandbox.program("app.py", "import os, time\nwhile not os.path.exists('go'):\n    time.sleep(0.01)\nanswer = 42\nprint(answer)\n");
    agent
        .call("at", json!({ "command": command, "at": "app.py:5", "eval": "answer + 1", "wait": 0.01 }))
        .starts("s1 running");
    agent.kill();
    sandbox.write("go", "");
    sandbox.client().settle().starts("s1 ended · stopped at app.py:5").shows("answer + 1 = 43");
    sandbox.assert_nothing_left();
}

#[test]
fn one_client_s_destination_is_not_replaced_by_another_s() {
    let (_sandbox, mut first, mut second) = two_agents();
    first.call("breakpoints", json!({ "remove": "all" }));
    first.call("step", json!({ "to": "orders.py:22", "wait": 0.01 })).starts("s1 running");
    second
        .refused("busy", "step", json!({ "to": "orders.py:21" }))
        .has("agent is running it to orders.py:22");
    second.call("io", json!({ "send": "ada\n" }));
    first.settle().starts("s1 stopped at orders.py:22 in main (reached)");
}

#[test]
fn a_restart_ends_the_work_on_the_run_before() {
    let sandbox = Sandbox::new().with_fake_adapter(&[]);
    let mut agent = sandbox.client();
    agent.call("at", json!({ "command": sandbox.program("a.fake", "goto 1\ntwo\n"), "at": "a.fake:2", "eval": "n", "wait": 0.05 })).starts("s1 running");
    agent.call("restart", json!({ "breakpoints": ["a.fake:1"] })).starts("s1 stopped at a.fake:1");
    agent.settle().starts("s1 stopped at a.fake:1").lacks("interrupted").lacks("evaluated");
}

#[test]
fn a_namesake_that_owned_nothing_is_passed_over() {
    let (sandbox, owner, onlooker) = two_agents();
    for (agent, left) in [(owner, 1), (onlooker, 0)] {
        agent.kill();
        eventually("it is gone", || {
            (sandbox.cli(&["daemon", "status", "--json"]).1.json()["clients"] == left).then_some(())
        });
    }
    sandbox.client().call("breakpoints", json!({ "session": "s1", "remove": "all" })).has("no breakpoints");
}
