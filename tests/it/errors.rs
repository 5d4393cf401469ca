//! Each mistake gets an error that says what to do next, and leaves nothing behind.

use serde_json::json;

use crate::support::{Client, Sandbox};

#[test]
fn a_launch_that_cannot_work_is_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture("orders.py"), sandbox.client());
    ["a/util.py", "b/util.py", "notes.txt"].into_iter().for_each(|file| drop(sandbox.write(file, "x = 1\n")));
    for (code, arguments, words) in [
        ("not-found", json!({ "command": "python3 order.py" }), "did you mean orders.py?"),
        ("not-found", json!({ "command": "./build/app" }), "must be built first"),
        ("not-found", json!({ "command": command, "cwd": "nowhere" }), "correct `cwd`"),
        ("not-found", json!({ "command": "orders.py < absent.txt" }), "absent.txt"),
        ("bad-command", json!({ "command": "orders.py | head" }), "a pipe"),
        ("bad-command", json!({ "command": "notes.txt" }), "neither"),
        ("no-debugger", json!({ "command": command, "adapter": "debugy" }), "did you mean debugpy?"),
        (
            "bad-location",
            json!({ "command": command, "breakpoints": ["order.py:3"] }),
            "did you mean orders.py?",
        ),
        ("bad-location", json!({ "command": command, "breakpoints": ["orders.py"] }), "FILE:LINE"),
        ("bad-location", json!({ "command": command, "breakpoints": ["orders.py:900"] }), "only 25 lines"),
        ("bad-location", json!({ "command": command, "breakpoints": ["util.py:1"] }), "a/util.py, b/util.py"),
        (
            "bad-location",
            json!({ "command": command, "breakpoints": [r#"orders.py:"total =+ cost""#] }),
            "did you mean orders.py:11",
        ),
        (
            "bad-argument",
            json!({ "command": command, "breakponts": ["orders.py:3"] }),
            "did you mean `breakpoints`?",
        ),
        ("bad-argument", json!({ "command": command, "wait": "soon" }), "a number of seconds"),
        ("bad-argument", json!({ "command": command, "env": ["DEBUG"] }), "NAME=value"),
        ("bad-argument", json!({}), "needs `command`"),
        ("limit", json!({ "command": command, "breakpoints": vec!["orders.py:7"; 1001] }), "limit of 1000"),
    ] {
        agent.refused(code, "launch", arguments).has(words);
    }
    agent.refused("no-session", "state", json!({})).has("debug_launch");
    agent.refused("bad-argument", "stepp", json!({})).has("did you mean debug_step?");
    sandbox.assert_nothing_left();
}

#[test]
fn a_missing_debugger_is_named_with_the_way_to_get_it() {
    let sandbox = Sandbox::new();
    let (command, mut shim) = (sandbox.fixture("orders.c"), sandbox.shim(&[]));
    shim.env("PATH", "/nonexistent");
    let mut agent = Client::connect(shim, "agent");
    agent.refused("no-debugger", "launch", json!({ "command": command })).has("apt install lldb");
    agent
        .refused("not-found", "launch", json!({ "command": sandbox.fixture("orders.py") }))
        .has("install Python");
    sandbox.assert_nothing_left();
}

#[test]
fn a_call_in_the_wrong_state_changes_nothing() {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture("orders.py"), sandbox.client());
    agent.call("launch", json!({ "command": command, "until": "name?", "name": "shop" }));
    agent.refused("wrong-state", "step", json!({ "action": "over" })).starts("s1 running").has("pause");
    agent.refused("wrong-state", "eval", json!({ "eval": "amount" })).has("pause");
    agent
        .refused("bad-argument", "launch", json!({ "command": command, "name": "shop" }))
        .has("already named");
    agent
        .refused("bad-argument", "breakpoints", json!({ "add": "orders.py:21", "remove": [4] }))
        .has("no breakpoint 4");
    agent.call("breakpoints", json!({ "session": "shop" })).has("no breakpoints");
    agent.refused("no-session", "end", json!({ "session": "s9" })).has("s1 running");
    agent.call("end", json!({}));
    agent.refused("wrong-state", "step", json!({})).starts("s1 ended").has("debug_restart");
    agent.refused("wrong-state", "io", json!({ "send": "x" }));
    sandbox.assert_nothing_left();
}

#[test]
fn arguments_are_read_as_models_send_them() {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture("orders.py"), sandbox.client());
    let arguments = json!({
        "command": command, "breakpoints": r#"["orders.py:11"]"#, "env": { "N": 5 }, "wait": "30", "args": [], "cwd": "", "name": null,
        "stop_on_entry": "false", "options": "", "exceptions": "", "wait_for_previous": true,
    });
    agent.call("launch", arguments).starts("s1 stopped at orders.py:11");
    agent
        .call("step", json!({ "action": "continue", "count": "2", "thread": 0, "to": "", "wait": 0 }))
        .shows("i = 2");
    agent.call("eval", json!({ "eval": "[1, 2]", "frame": 0, "session": 1 })).shows("[1, 2] = [1, 2]");
    agent
        .call("eval", json!({ "eval": "__import__('os').environ['N'], len(items)", "frame": "1" }))
        .has("in main")
        .has("= ('5', 200)");
    agent.call("breakpoints", json!({ "remove": "[1]" })).has("no breakpoints");
}
