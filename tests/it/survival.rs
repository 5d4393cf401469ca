//! What is left when the daemon, a link or the disk fails.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Client, Sandbox, eventually, processes};

#[test]
fn after_the_daemon_is_killed_a_restart_brings_the_debug_session_back() {
    for file in ["orders.py", "orders.c"] {
        let sandbox = Sandbox::new();
        let (command, mut agent) = (sandbox.fixture(file), sandbox.client());
        agent.launch(&command, &[&format!(r#"{file}:"total += cost" if i == 3"#)]);
        agent.eval("cost * 2");
        let waiting = agent.start("step", json!({ "action": "continue", "wait": 50 }));
        eventually("it runs", || sandbox.cli(&["sessions"]).1.text.starts_with("s1 running").then_some(()));
        sandbox.kill_daemon();
        assert!(agent.reply(waiting).has("daemon-lost").has("outcome is unknown").is_error);
        assert!(sandbox.home.join("daemon.sock").exists());

        agent
            .call("state", json!({}))
            .starts("s1 lost · the daemon died")
            .has("cost * 2 = 24")
            .has("| pricing")
            .has("debug_restart")
            .lacks("never hit");
        sandbox.assert_nothing_left();
        agent.call("restart", json!({})).starts("s1 stopped").shows("i = 3").has("your environment");
        agent.launch(&command, &["main"]).starts("s2 stopped");
    }
}

#[test]
fn a_paused_program_dies_with_the_daemon_and_its_strays_with_the_next() {
    let sandbox = Sandbox::new();
    let source = "import subprocess\nsubprocess.run('setsid sleep 999 &', shell=True)\nopen('damage', 'w').write('done')\n";
    let mut agent = sandbox.client();
    agent.launch(&sandbox.program("app.py", source), &["app.py:3"]);
    sandbox.kill_daemon();
    eventually("only the stray is left", || {
        matches!(&sandbox.others()[..], [(_, line)] if line.starts_with("sleep")).then_some(())
    });
    agent.call("sessions", json!({ "all": true })).starts("s1 lost");
    sandbox.assert_nothing_left();
    assert_eq!(sandbox.read("damage"), "");
}

#[test]
fn twenty_launches_and_hard_kills_leave_nothing() {
    let sandbox = Sandbox::new();
    let commands = [sandbox.fixture("orders.py"), sandbox.fixture("orders.c")];
    for cycle in 0..20 {
        let mut agent = sandbox.client();
        // Killed at a breakpoint, while it runs, or in the middle of starting.
        let when = [
            json!({ "breakpoints": ["price"] }),
            json!({ "until": "name?" }),
            json!({ "wait": 0.05 * f64::from(cycle % 7 + 1) }),
        ];
        let mut arguments = when[cycle as usize % 3].clone();
        arguments["command"] = commands[cycle as usize % 2].clone().into();
        agent.call("launch", arguments);
        agent.kill();
        if cycle % 4 < 2 {
            sandbox.kill_daemon();
        }
        sandbox.cli(&["end", &format!("s{}", cycle + 1)]).1.starts(&format!("s{} ", cycle + 1));
        sandbox.assert_nothing_left();
    }
}

#[test]
fn two_hundred_megabytes_of_output_stay_within_bounds() {
    let sandbox = Sandbox::new().with_fake_adapter(&[]);
    let source = "import sys\nprint('first line')\nfor block in range(2000):\n    sys.stdout.write(f'{block:099}\\n' * 1000)\nprint('last line')\nx = 1\n";
    let (mut loud, mut quiet) = (sandbox.client(), sandbox.client());
    quiet.launch(&sandbox.program("a.fake", "one\ngoto 1\n"), &["a.fake:1"]);
    loud.call("launch", json!({ "command": sandbox.program("app.py", source), "breakpoints": ["app.py:6"], "until": "first line" }));
    eventually("it has printed everything", || {
        quiet.call("step", json!({ "session": "s1" })).starts("s1 stopped");
        quiet.call("sessions", json!({})).text.contains("s2 stopped").then_some(())
    });
    loud.call("state", json!({ "session": "s2" }))
        .has("| last line")
        .has("bytes were dropped]")
        .at_most(2500);
    loud.call("io", json!({ "session": "s2", "since": 1 }))
        .has("| first line")
        .has("more bytes: debug_io since=");
    loud.call("io", json!({ "session": "s2", "since": 100_000_000 })).has("\n[gap: ");
    loud.call("io", json!({ "session": "s2", "grep": "line$" }))
        .has("1| first line\n[gap: ")
        .has("200000012| last line");
    let stored: u64 = sandbox.stored_files().iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!(stored < 100_000_000, "{stored} bytes are stored");
    let peak = processes::kilobytes(sandbox.daemon_pid().unwrap(), "VmHWM");
    assert!(peak < 50_000, "the daemon took {peak} kB");
}

#[test]
fn a_full_disk_is_said_and_debugging_goes_on() {
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.fixture("orders.py"), sandbox.client());
    agent.launch(&command, &["orders.py:17"]);
    // Every write to /dev/full fails as on a full disk.
    let files = ["journal.jsonl", "output"].map(|name| sandbox.home.join("sessions/s1").join(name));
    let kept = files[0].with_extension("kept");
    fs::rename(&files[0], &kept).unwrap();
    files.iter().for_each(|file| std::os::unix::fs::symlink("/dev/full", file).unwrap());
    agent
        .call("breakpoints", json!({ "add": "orders.py:11", "remove": "all" }))
        .has("nothing is being saved (No space left on device");
    agent.step("continue").starts("s1 stopped at orders.py:11").has("| pricing");
    agent.call("sessions", json!({ "session": "s1" })).has("added breakpoint 2");

    fs::rename(kept, &files[0]).unwrap();
    agent.call("breakpoints", json!({ "remove": "all" })).lacks("nothing is being saved");
    assert!(fs::read_to_string(&files[0]).unwrap().contains("added breakpoint 2"));
}

#[test]
fn a_debug_session_outlives_an_ssh_link() {
    let sandbox = Sandbox::new();
    let (command, keys) = (sandbox.fixture("orders.py"), sandbox.root.path().to_str().unwrap());
    for key in ["host", "user"] {
        sandbox.run("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", &format!("{keys}/{key}")]);
    }
    // As root, sshd insists on this directory.
    let _ = fs::create_dir_all("/run/sshd");
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let options = |options: &[&str]| options.iter().map(|option| format!("-o{option}")).collect::<Vec<_>>();
    let mut sshd = sandbox.command("/usr/sbin/sshd");
    sshd.args(["-D", "-f", "/dev/null", "-p", &port, "-h", &format!("{keys}/host")]).stderr(Stdio::null());
    sshd.args(options(&[
        "ListenAddress=127.0.0.1",
        "PidFile=none",
        "StrictModes=no",
        "UsePAM=yes",
        "PasswordAuthentication=no",
        "KbdInteractiveAuthentication=no",
    ]));
    let mut sshd = sshd.arg(format!("-oAuthorizedKeysFile={keys}/user.pub")).spawn().unwrap();
    let outcome = std::panic::catch_unwind(|| {
        eventually("sshd listens", || std::net::TcpStream::connect(format!("127.0.0.1:{port}")).ok());
        let remote = || {
            let mut ssh = sandbox.command("ssh");
            ssh.args(["-F", "/dev/null", "-p", &port, "-i", &format!("{keys}/user")]);
            ssh.args(options(&[
                "BatchMode=yes",
                "StrictHostKeyChecking=no",
                "UserKnownHostsFile=/dev/null",
                "IdentitiesOnly=yes",
            ]));
            ssh.arg("127.0.0.1").arg(format!(
                "DAPMCP_HOME={} {} --project {}",
                sandbox.home.display(),
                sandbox.binary.display(),
                sandbox.project.display()
            ));
            Client::connect(ssh, "agent")
        };
        let mut agent = remote();
        agent.launch(&command, &["orders.py:11 if i == 3"]).shows("total = 18");
        agent.kill();
        eventually("the remote shim has gone", || {
            (sandbox.cli(&["daemon", "status", "--json"]).1.json()["clients"] == 0).then_some(())
        });
        let mut agent = remote();
        assert!(agent.instructions.contains("s1 stopped at orders.py:11"));
        agent.call("state", json!({})).shows("total = 18");
        agent.step("over").shows("total = 30 (was 18)");
    });
    let _ = (sshd.kill(), sshd.wait());
    outcome.unwrap();
}
