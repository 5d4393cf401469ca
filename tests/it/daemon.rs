//! The daemon's life: how it starts, is found, is replaced and exits.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, eventually, processes};

fn daemons(sandbox: &Sandbox) -> Vec<u32> {
    sandbox
        .processes()
        .into_iter()
        .filter(|(_, line)| line.contains(" daemon run"))
        .map(|(pid, _)| pid)
        .collect()
}

#[test]
fn start_status_logs_and_stop() {
    let sandbox = Sandbox::new().with_fake_adapter(&[]);
    assert_eq!(sandbox.cli(&["daemon", "status"]).0, 3);
    assert_eq!(sandbox.cli(&["daemon", "start"]).0, 0);
    let pid = sandbox.daemon_pid().unwrap();
    let found: Value = serde_json::from_slice(&fs::read(sandbox.home.join("daemon.json")).unwrap()).unwrap();
    assert_eq!(found["pid"], pid);
    assert_eq!(fs::read_link(format!("/proc/{pid}/cwd")).unwrap().to_str(), Some("/"));
    sandbox.cli(&["daemon", "run"]).1.has("running already");

    let mut agent = sandbox.client();
    agent.launch(&sandbox.program("a.fake", "one\n"), &["a.fake:1"]);
    let status = sandbox.cli(&["daemon", "status", "--json"]).1.json();
    assert_eq!((&status["sessions"], &status["version"]), (&json!(1), &json!(env!("CARGO_PKG_VERSION"))));
    let (code, refusal) = sandbox.cli(&["daemon", "stop"]);
    assert_eq!(code, 1);
    refusal.has("s1 stopped").has("--force");
    assert_eq!(sandbox.cli(&["daemon", "stop", "--force"]).0, 0);
    // A connected shim does not bring it back until it is asked something.
    assert_eq!(sandbox.cli(&["daemon", "status"]).0, 3);
    sandbox.assert_nothing_left();
    sandbox.cli(&["daemon", "logs"]).1.has("exiting: the daemon was stopped");
    agent.call("state", json!({})).starts("s1 ended · the daemon was stopped");
}

#[test]
fn it_inherits_no_descriptor_and_no_environment_from_its_starter() {
    let sandbox = Sandbox::new();
    let script = format!("exec 7>held; FIRST=yes {} daemon start", sandbox.binary.display());
    sandbox.run("sh", &["-c", &script]);
    let descriptors = fs::read_dir(format!("/proc/{}/fd", sandbox.daemon_pid().unwrap())).unwrap().flatten();
    assert!(
        !descriptors.flat_map(|entry| fs::read_link(entry.path())).any(|target| target.ends_with("held"))
    );
    let mut shim = sandbox.shim(&[]);
    shim.env("SECOND", "yes");
    let command = sandbox.program("app.py", "import os\nprint(os.getenv('FIRST'), os.getenv('SECOND'))\n");
    Client::connect(shim, "agent").launch(&command, &[]).has("| None yes");
}

#[test]
fn thirty_two_shims_at_once_share_one_daemon() {
    let sandbox = Sandbox::new().with_fake_adapter(&[]);
    let command = sandbox.program("a.fake", "one\n");
    let together = std::sync::Barrier::new(32);
    let launch = |mut agent: Client| {
        together.wait();
        agent.initialize("agent", json!({}));
        (agent.launch(&command, &["a.fake:1"]).has(" stopped at a.fake:1").text, agent)
    };
    let launched: Vec<_> = std::thread::scope(|scope| {
        let shims = (0..32).map(|_| Client::spawn(sandbox.shim(&[])));
        let threads: Vec<_> = shims.map(|agent| scope.spawn(|| launch(agent))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let status = sandbox.cli(&["daemon", "status", "--json"]).1.json();
    assert_eq!((&status["sessions"], &status["clients"]), (&json!(32), &json!(32)));
    assert_eq!(
        launched
            .iter()
            .map(|(reply, _)| reply.split(' ').next())
            .collect::<std::collections::HashSet<_>>()
            .len(),
        32
    );
    eventually("the losers have exited", || (daemons(&sandbox).len() == 1).then_some(()));
}

#[test]
fn a_deleted_socket_is_bound_again() {
    let sandbox = Sandbox::new().with_fake_adapter(&[]);
    sandbox.client().launch(&sandbox.program("a.fake", "one\n"), &["a.fake:1"]);
    fs::remove_file(sandbox.home.join("daemon.sock")).unwrap();
    sandbox.client().call("state", json!({})).starts("s1 stopped");
}

#[test]
fn a_long_home_and_its_other_spellings_reach_one_daemon() {
    let mut sandbox = Sandbox::named(&"deep/".repeat(40), "project");
    sandbox.client().call("sessions", json!({}));
    let (pid, link) = (sandbox.daemon_pid().unwrap(), sandbox.root.path().join("short"));
    std::os::unix::fs::symlink(&sandbox.home, &link).unwrap();
    sandbox.home = link;
    assert_eq!(sandbox.daemon_pid(), Some(pid));
    assert_eq!(sandbox.cli(&["daemon", "stop"]).0, 0);
}

/// Stands in for another release's daemon. It answers every MCP request with `its version`, and exits when asked to.
fn other_release(sandbox: &Sandbox, version: &'static str, sessions: u32) {
    let socket = sandbox.home.join("daemon.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(stream.try_clone().unwrap())
                .lines()
                .map_while(Result::ok)
                .map(|line| serde_json::from_str::<Value>(&line).unwrap());
            lines.next();
            writeln!(
                stream,
                "{}",
                json!({ "welcome": { "version": version, "pid": 1, "sessions": sessions, "novel": true } })
            )
            .unwrap();
            for request in lines {
                if request["stop"].is_object() {
                    fs::remove_file(&socket).unwrap();
                    return writeln!(stream, "\"stopping\"").unwrap();
                }
                let _ = writeln!(
                    stream,
                    "{}",
                    json!({ "jsonrpc": "2.0", "id": request["id"], "result": { "instructions": version } })
                );
            }
        }
    });
}

#[test]
fn only_an_older_daemon_with_nothing_live_is_replaced() {
    for (version, sessions, replaced) in [("0.0.1", 0, true), ("0.0.1", 1, false), ("99.0.0", 0, false)] {
        let sandbox = Sandbox::new();
        other_release(&sandbox, version, sessions);
        assert_eq!(sandbox.client().instructions != version, replaced, "{version} with {sessions}");
    }
}

#[test]
fn an_untouched_debug_session_expires_and_then_the_daemon_exits() {
    let sandbox = Sandbox::new().with_fake_adapter(&[]);
    let mut agent = sandbox.client();
    agent.launch(&sandbox.program("a.fake", "one\n"), &["a.fake:1"]);
    let pid = sandbox.daemon_pid().unwrap();
    sandbox.configure(json!({ "session_expiry_seconds": 2, "idle_exit_seconds": 1 }));
    eventually("it has exited, though a shim is connected", || (!processes::is_alive(pid)).then_some(()));
    sandbox.assert_nothing_left();
    sandbox.configure(json!({}));
    agent.call("sessions", json!({ "session": "s1" })).starts("s1 ended").has("ended: expired after 2 s");
}

#[test]
fn the_limits_on_clients_and_debug_sessions_are_named() {
    let sandbox = Sandbox::new().with_fake_adapter(&[]);
    sandbox.configure(json!({ "max_clients": 1, "max_sessions": 1 }));
    let (command, mut agent) = (sandbox.program("a.fake", "one\n"), sandbox.client());
    agent.launch(&command, &["a.fake:1"]);
    agent.refused("limit", "launch", json!({ "command": command })).has("max_sessions");
    let refusal = Client::spawn(sandbox.shim(&[])).request("initialize", json!({}));
    assert!(refusal["error"]["message"].as_str().unwrap().contains("max_clients"), "{refusal}");
    sandbox.cli(&["state"]).1.starts("s1 stopped");
}
