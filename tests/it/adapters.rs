//! Adapters that bend the protocol, die, stick or run away.

use serde_json::json;

use crate::support::{Client, Sandbox, eventually, processes};

fn scripted(flags: &[&str], script: &str) -> (Sandbox, Client) {
    let sandbox = Sandbox::new().with_fake_adapter(flags);
    sandbox.write("a.fake", script);
    let client = sandbox.client();
    (sandbox, client)
}

#[test]
fn any_order_of_the_handshake_and_any_noise_is_taken() {
    for flags in [&[][..], &["--early"], &["--noisy"], &["--flood"], &["--port", "${port}"]] {
        let (sandbox, mut agent) = scripted(flags, "print one\ntwo\nstop cosmic ray\nfour\nexit 3\n");
        agent
            .launch("a.fake", &["a.fake:1"])
            .starts("s1 stopped at a.fake:1 in main (breakpoint 1, hit 1)")
            .shows("n = 0");
        agent.step("over").starts("s1 stopped at a.fake:2").shows("n = 1 (was 0)").has("| one");
        agent.step("continue").starts("s1 stopped at a.fake:4 in main (cosmic ray)");
        agent.step("continue").starts("s1 exited 3");
        sandbox.assert_nothing_left();
    }
}

#[test]
fn a_debugger_that_is_not_ready_is_said_to_be_starting() {
    let (_sandbox, mut agent) = scripted(&["--mute"], "one\n");
    let launch = agent.call("launch", json!({ "command": "a.fake", "wait": 0.01 }));
    launch.starts("s1 running").has("the debugger is still starting");

    let (_sandbox, mut agent) = scripted(&[], "one\ntwo\ngoto 2\n");
    agent.launch("a.fake", &["a.fake:1"]);
    agent.call("step", json!({ "action": "continue", "wait": 0.01 })).starts("s1 running").lacks("starting");
}

#[test]
fn the_daemon_supplies_what_the_adapter_lacks() {
    let (_sandbox, mut agent) = scripted(&[], "one\ntwo\ngoto 1\n");
    agent
        .launch("a.fake", &["a.fake:2 if n == 7", "work"])
        .shows("n = 7")
        .has("unbindable: this debugger takes FILE:LINE");
    agent.call("breakpoints", json!({ "add": "a.fake:1", "log": "n={n}" }));
    agent.call("breakpoints", json!({ "add": "a.fake:3", "hit": 3 }));
    agent.step("continue").shows("n = 14").has("| [log 3] n=9\n| [log 3] n=12");
    agent.call("eval", json!({ "set": "n = 100" })).shows("n = 100 (was 14)");
    agent
        .call("eval", json!({ "eval": "squares", "start": 1000, "count": 2 }))
        .shows("1001 = 1002001")
        .has("998998 more: debug_eval start=1002");
}

#[test]
fn run_in_terminal_gives_input_output_and_the_true_exit() {
    let (_sandbox, mut agent) =
        scripted(&["--terminal"], "printf 'ask '; read word; echo $word $FROM_ADAPTER; exit 5\n");
    agent.call("launch", json!({ "command": "a.fake", "until": "ask" })).starts("s1 running");
    agent.call("io", json!({ "send": "hello\n" }));
    agent.settle().starts("s1 exited 5");
    agent.call("io", json!({ "since": 1 })).has("| ask hello yes");
}

#[test]
fn a_stop_that_goes_with_its_process_does_not_end_the_wait() {
    let (sandbox, mut agent) =
        scripted(&["--terminal"], "true\nuntil [ -e go ]; do sleep 0.05; done\nexit 4\n");
    agent.launch("a.fake", &["a.fake:1"]);
    let step = agent.start("step", json!({ "eval": ["let go"], "wait": 50 }));
    eventually("the debugger has let go", || {
        agent.call("state", json!({})).text.contains("can no longer be stopped").then_some(())
    });
    sandbox.write("go", "");
    agent.reply(step).starts("s1 exited 4");
}

#[test]
fn a_refused_move_leaves_it_stopped() {
    let (_sandbox, mut agent) = scripted(&["--refuse"], "one\ntwo\n");
    agent.launch("a.fake", &["a.fake:1"]);
    agent.step("over").starts("s1 stopped at a.fake:1").has("the debugger refused to move: not today");
    agent.step("continue").starts("s1 exited 0");
}

#[test]
fn a_dead_adapter_is_reported_with_its_last_words() {
    let (sandbox, mut agent) = scripted(&[], "one\ndie out of cheese\n");
    agent.launch("a.fake", &["a.fake:1"]);
    agent
        .step("continue")
        .starts("s1 lost · the debugger exited 7; its last words: out of cheese")
        .has("debug_restart");
    sandbox.assert_nothing_left();
    agent.call("restart", json!({})).starts("s1 stopped at a.fake:1");
}

#[test]
fn a_killed_real_adapter_loses_the_debug_session_and_leaves_nothing() {
    for (file, adapter) in [("orders.py", "debugpy/adapter"), ("orders.c", "lldb-dap")] {
        let sandbox = Sandbox::new();
        let (command, mut agent) = (sandbox.fixture(file), sandbox.client());
        agent.call("launch", json!({ "command": command, "until": "name?" }));
        processes::kill(sandbox.others().into_iter().find(|(_, line)| line.contains(adapter)).unwrap().0);
        agent.settle().starts("s1 lost · the debugger exited by signal SIGKILL");
        sandbox.assert_nothing_left();
    }
}

#[test]
fn a_stuck_adapter_costs_one_deadline_and_can_be_ended() {
    let (sandbox, mut agent) = scripted(&[], "one\nfreeze\n");
    sandbox.configure(json!({ "request_timeout_seconds": 1 }));
    agent.launch("a.fake", &["a.fake:1"]);
    agent.refused("adapter-timeout", "eval", json!({ "eval": "forever" })).starts("s1 stopped");
    agent.eval("n").shows("n = 0");
    agent.call("step", json!({ "action": "continue", "wait": 0.1 })).starts("s1 running");
    agent
        .call("step", json!({ "action": "pause", "wait": 0.1 }))
        .starts("s1 running")
        .has("pause is pending");
    agent.call("end", json!({})).starts("s1 ended");
    sandbox.assert_nothing_left();
}

#[test]
fn an_adapter_that_never_starts_or_starts_badly_is_a_failure() {
    let (sandbox, mut agent) = scripted(&[], "one\n");
    sandbox.configure(json!({ "start_timeout_seconds": 1 }));
    let define = |command: &[&str]| {
        sandbox.write(".dapmcp/adapters.json", &json!({ "fake": { "command": command } }).to_string())
    };
    define(&["sleep", "999"]);
    agent.refused("adapter-timeout", "launch", json!({ "command": "a.fake" })).starts("s1 ended");
    define(&["sh", "-c", "echo no licence >&2; exit 2"]);
    agent
        .refused("launch-failed", "launch", json!({ "command": "a.fake" }))
        .has("exited 2; its last words: no licence");
    sandbox.client_named("stranger").refused("launch-failed", "restart", json!({ "session": "s2" }));
    sandbox.assert_nothing_left();
}

#[test]
fn a_runaway_adapter_is_ended_at_a_named_limit() {
    let (sandbox, mut agent) = scripted(&[], "one\nhog\ngoto 3\n");
    sandbox.configure(json!({ "adapter_memory_mb": 100 }));
    agent.launch("a.fake", &["a.fake:1"]);
    agent.step("continue").starts("s1 lost").has("over the limit of 100 (adapter_memory_mb)");
    agent.launch(&sandbox.program("b.fake", "one\nhuge\none\ngoto 3\n"), &["b.fake:1"]);
    agent.step("continue").starts("s2 lost").has("over the limit of 67108864");
    sandbox.assert_nothing_left();
}
