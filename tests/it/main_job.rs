//! From a command line to the exit code, and picking up after the agent is killed.

use serde_json::json;

use crate::support::Sandbox;

pub const ORDERS: [&str; 4] = ["orders.py", "orders.c", "orders.cpp", "orders.rs"];

pub fn debug_orders(sandbox: &Sandbox, file: &str) {
    let (command, mut agent) = (sandbox.fixture(file), sandbox.client());
    let line = sandbox.read(file).lines().position(|line| line.contains("total += cost")).unwrap() + 1;
    let stop = agent
        .launch(&command, &[&format!("{file}:{line} if i == 3")])
        .has(&format!(" stopped at {file}:{line} in "));
    let stop = stop
        .shows("i = 3")
        .shows("cost = 12")
        .shows("total = 18")
        .has("s3")
        .has("total += cost")
        .has("| pricing")
        .has("#1 ");
    stop.at_most(1200);

    agent
        .step("over")
        .has(&format!("{file}:{}", line + 1))
        .shows("total = 30 (was 18)")
        .lacks("cost = 12")
        .at_most(400);
    let qty = if file.ends_with(".py") { "items[4]['qty'] * 2" } else { "items[4].qty * 2" };
    agent
        .call("eval", json!({ "eval": [qty, "nonsense", "total + 1"] }))
        .shows(&format!("{qty} = 10"))
        .has("nonsense = <error: ")
        .shows("total + 1 = 31");
    agent.call("eval", json!({ "set": "total = 1030" })).shows("total = 1030 (was 30)");
    agent.step("out").has("returned: 61300").at_most(400);
    agent.call("io", json!({})).has("| pricing");

    agent.call("step", json!({ "action": "continue", "wait": 0.01 })).has(" running");
    crate::support::eventually("it prompts", || {
        agent.call("io", json!({ "tail": 1 })).text.contains("| name?  [no newline]").then_some(())
    });
    agent.call("io", json!({ "send": "ada\n" }));
    agent.settle().has(" exited 3");
    agent.call("io", json!({ "grep": "owes" })).has("ada owes 61300");
    sandbox.assert_nothing_left();
}

#[test]
fn python() {
    debug_orders(&Sandbox::new(), "orders.py");
}

#[test]
fn c() {
    debug_orders(&Sandbox::new(), "orders.c");
}

#[test]
fn cpp() {
    debug_orders(&Sandbox::new(), "orders.cpp");
}

#[test]
fn rust() {
    debug_orders(&Sandbox::new(), "orders.rs");
}

#[test]
fn a_killed_agent_picks_up_where_it_was() {
    for file in ["orders.py", "orders.c"] {
        let sandbox = Sandbox::new();
        let (command, mut agent) = (sandbox.fixture(file), sandbox.client());
        let stop = agent.launch(&command, &[&format!(r#"{file}:"total += cost" if i == 3"#)]);
        let place = stop.text.split(" · ").next().unwrap();
        agent.eval("cost * 2");
        agent.kill();

        let mut agent = sandbox.client();
        assert!(agent.instructions.contains(&format!("{place} · {command}")), "{}", agent.instructions);
        let briefing = agent
            .call("state", json!({}))
            .starts(place)
            .shows("total = 18")
            .has(&format!("command: {command}"));
        briefing.has("agent evaluated at ").has("cost * 2 = 24").has("1 hit · by agent");
        agent.step("over").shows("total = 30 (was 18)");
        agent.call("breakpoints", json!({ "remove": ["all"] })).has("no breakpoints");
    }
}

#[test]
fn a_breakpoint_follows_its_statement_through_an_edit() {
    for (file, comment) in [("orders.py", "# new\n"), ("orders.c", "// new\n")] {
        let sandbox = Sandbox::new();
        let (command, mut agent) = (sandbox.fixture(file), sandbox.client());
        let line = sandbox.read(file).lines().position(|line| line.contains("total += cost")).unwrap() + 1;
        agent.launch(&command, &[&format!("{file}:{line} if i == 3")]);
        let edited = comment.repeat(3) + &sandbox.read(file);
        sandbox.write(file, &edited);
        // The program still runs the old text, and so that is what is shown.
        agent.call("state", json!({})).has(&format!(">{line:>3}|")).has("debug_restart");
        if file.ends_with(".c") {
            agent
                .call("restart", json!({}))
                .has(&format!("{file}:{line} "))
                .has("older than its source")
                .shows("total = 18");
            // A running executable cannot be overwritten in place.
            std::fs::remove_file(sandbox.project.join("orders")).unwrap();
        }
        sandbox.program(file, &edited);
        let stop = agent
            .call("restart", json!({}))
            .starts(&format!("s1 stopped at {file}:{} ", line + 3))
            .lacks("older");
        stop.has(&format!("moved from line {line}")).shows("total = 18");

        agent.call("end", json!({}));
        sandbox.program(file, &edited.replace("        total += cost", "").replace("unit;\n;", "unit;"));
        agent.call("restart", json!({ "until": "name?" })).starts("s1 running").has("no longer in the file");
    }
}

#[test]
fn one_call_gives_the_values_at_a_line() {
    for file in ORDERS {
        let sandbox = Sandbox::new();
        sandbox.fixture(file);
        let reply = sandbox.client().call(
            "at",
            json!({ "at": format!(r#"{file}:"total += cost""#), "hit": 3, "eval": ["cost * 10"] }),
        );
        reply.starts("s1 ended · stopped at orders.").shows("i = 2").shows("cost * 10 = 90");
        sandbox.assert_nothing_left();
    }
}

#[test]
fn at_can_keep_the_program_or_outlast_its_wait() {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture("orders.py"), sandbox.client());
    agent.call("at", json!({ "at": "price", "keep": true })).starts("s1 stopped at orders.py:");
    agent.step("over").starts("s1 stopped");
    agent.call("end", json!({}));

    agent
        .call(
            "at",
            json!({ "at": r#"orders.py:"sys.exit""#, "command": command, "eval": "name * 2", "wait": 0.01 }),
        )
        .starts("s2 running");
    agent.call("io", json!({ "send": "ab\n" }));
    agent.settle().starts("s2 ended · stopped at orders.py:").shows("name * 2 = 'abab'");
    sandbox.assert_nothing_left();
}
