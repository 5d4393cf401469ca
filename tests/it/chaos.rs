//! Eight clients make random calls on shared debug sessions, while shims are killed in mid-call and
//! adapters stall, refuse and die. `CHAOS_KILLS` and `CHAOS_SEED` give a longer or another run.

use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Client, Reply, Sandbox, eventually, processes};

const CLIENTS: u64 = 8;
const SESSIONS: u64 = 4;
/// The errors that sharing and faults may honestly cause.
const EXPECTED: &[&str] =
    &["wrong-state", "busy", "adapter-lost", "launch-failed", "eval-failed", "bad-location", "unsupported"];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn random_call(dice: &mut Rng) -> (&'static str, Value) {
    let line = format!("a.fake:{}", dice.u32(1..=6));
    let (tool, mut arguments) = match dice.u32(..40) {
        0..8 => ("step", json!({ "action": "continue", "wait": 0.05 })),
        8..14 => ("step", json!({ "action": "over", "wait": 0.05, "eval": ["n"] })),
        14..16 => ("step", json!({ "count": 4, "wait": 0.02 })),
        16..18 => ("step", json!({ "to": line, "wait": 0.05 })),
        18..21 => ("step", json!({ "action": "pause", "wait": 0.2 })),
        21..25 => ("state", json!({ "wait": 0.02, "threads": dice.bool() })),
        25..28 => ("eval", json!({ "eval": ["n", "squares"] })),
        28..31 => ("breakpoints", json!({ "add": [line], "log": if dice.bool() { "n={n}" } else { "" } })),
        31..34 => ("breakpoints", json!({ "remove": ["all"] })),
        34..36 => ("io", json!({})),
        36 => ("sessions", json!({})),
        37 => ("end", json!({})),
        _ => ("restart", json!({ "wait": 0.05 })),
    };
    arguments["session"] = format!("s{}", dice.u64(1..=SESSIONS)).into();
    (tool, arguments)
}

/// Returns the reply if it says that this client's call made or found a stop.
fn check(reply: Reply, arguments: &Value) -> Option<String> {
    let reply = reply.starts(&format!("{} ", arguments["session"].as_str().unwrap()));
    assert!(
        !reply.is_error || EXPECTED.iter().any(|code| reply.text.contains(&format!("error: {code}: "))),
        "{}",
        reply.text
    );
    let headline = reply.text.lines().next()?.split(" · ").next()?;
    headline.contains(" stopped at ").then(|| headline.to_owned())
}

fn play(sandbox: &Sandbox, mut dice: Rng, kills: &AtomicU64, wanted: u64) -> Vec<String> {
    let (mut agent, mut stops) = (sandbox.client(), Vec::new());
    while kills.load(Ordering::Relaxed) < wanted {
        let calls: Vec<_> = (0..dice.u32(1..=3)).map(|_| random_call(&mut dice)).collect();
        let started: Vec<_> =
            calls.iter().map(|(tool, arguments)| agent.start(tool, arguments.clone())).collect();
        if dice.u32(..8) == 0 {
            kills.fetch_add(1, Ordering::Relaxed);
            Client::kill(agent);
            agent = sandbox.client();
            continue;
        }
        // The client fails on a second reply to a call, and on none.
        stops.extend(
            started
                .into_iter()
                .zip(&calls)
                .filter_map(|(id, (_, arguments))| check(agent.reply(id), arguments)),
        );
    }
    stops
}

/// Numbers have no gaps, and between two stops there is always what left the first.
fn check_journal(sandbox: &Sandbox, session: &str) -> Vec<String> {
    let journal =
        std::fs::read_to_string(sandbox.home.join("sessions").join(session).join("journal.jsonl")).unwrap();
    let (mut stopped, mut over, mut stops) = (false, false, Vec::new());
    for (entry, seq) in
        journal.lines().skip(1).map(|line| serde_json::from_str::<Value>(line).unwrap()).zip(1..)
    {
        let (kind, text) = (entry["kind"].as_str().unwrap(), entry["text"].as_str().unwrap());
        assert_eq!(entry["seq"], seq, "{session}");
        match kind {
            "start" => (stopped, over) = (false, false),
            "end" => assert!(!std::mem::replace(&mut over, true), "{session} ended twice: {entry}"),
            "stop" => {
                assert!(!std::mem::replace(&mut stopped, true) && !over, "{session} lost a stop: {entry}")
            }
            "move" if text != "paused" => {
                assert!(std::mem::take(&mut stopped), "{session} moved while it ran: {entry}")
            }
            _ => {}
        }
        stops.extend((kind == "stop").then(|| format!("{session} {text}")));
    }
    stops
}

#[test]
fn every_call_is_answered_no_stop_is_lost_and_nothing_is_left() {
    let (seed, wanted) = (setting("CHAOS_SEED", 1), setting("CHAOS_KILLS", 60));
    let sandbox = Sandbox::new().with_fake_adapter(&["--chaos"]);
    let (command, mut keeper) = (
        sandbox.program("a.fake", "one\nprint two\nthree\nfour\nfive\ngoto 1\n"),
        sandbox.client_named("keeper"),
    );
    let sessions: Vec<String> = (1..=SESSIONS).map(|number| format!("s{number}")).collect();
    let end_all = |keeper: &mut Client| {
        sessions.iter().for_each(|session| drop(keeper.call("end", json!({ "session": session }))))
    };
    for number in 0..SESSIONS {
        keeper.attempt("launch", json!({ "command": command, "breakpoints": ["a.fake:3"], "options": { "seed": seed * 100 + number } }));
    }
    end_all(&mut keeper);
    let daemon = sandbox.daemon_pid().unwrap();
    let descriptors = processes::descriptors(daemon);
    sessions.iter().for_each(|session| drop(keeper.attempt("restart", json!({ "session": session }))));

    let kills = AtomicU64::new(0);
    let shown: Vec<String> = std::thread::scope(|scope| {
        let (sandbox, kills) = (&sandbox, &kills);
        let players: Vec<_> = (0..CLIENTS)
            .map(|player| {
                scope.spawn(move || play(sandbox, Rng::with_seed(seed * 100 + player), kills, wanted))
            })
            .collect();
        players.into_iter().flat_map(|player| player.join().unwrap()).collect()
    });
    // A killed client's restart may still be on its way.
    eventually("only the keeper is connected", || {
        (sandbox.cli(&["daemon", "status", "--json"]).1.json()["clients"] == 1).then_some(())
    });
    for session in &sessions {
        // Whatever state chaos left it in, the adapter and the daemon still agree on it.
        let paused = keeper.attempt("step", json!({ "action": "pause", "session": session, "wait": 50 }));
        assert!(!paused.text.starts_with(&format!("{session} running")), "{}", paused.text);
    }
    end_all(&mut keeper);

    let journalled: std::collections::HashSet<String> =
        sessions.iter().flat_map(|session| check_journal(&sandbox, session)).collect();
    assert!(!shown.is_empty());
    assert_eq!(shown.iter().find(|stop| !journalled.contains(*stop)), None, "shown, and not in the journal");
    sandbox.assert_nothing_left();
    eventually("the descriptors are closed", || {
        (processes::descriptors(daemon) <= descriptors).then_some(())
    });
    assert_eq!(sandbox.daemon_pid(), Some(daemon));
    println!("{} kills, {} replies about stops", kills.into_inner(), shown.len());
}
