//! `cargo run` and `cargo test`, in a workspace.

use serde_json::json;

use crate::support::Sandbox;

const MAIN: &str = "fn main() {\n    let words: Vec<String> = std::env::args().skip(1).collect();\n    println!(\"{}\", words.len());\n}\n";
const LIBRARY: &str = "#[test]\nfn reads_a_file() {\n    let text = std::fs::read_to_string(\"data.txt\").unwrap();\n    assert_eq!(text, \"other\");\n}\n";

fn workspace() -> Sandbox {
    let sandbox = Sandbox::new();
    let package = |name: &str, more: &str| {
        format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n{more}")
    };
    sandbox
        .write("Cargo.toml", &package("app", "default-run = \"app\"\n[workspace]\nmembers = [\"part\"]\n"));
    sandbox.write("part/Cargo.toml", &package("part", ""));
    for (file, text) in [
        ("src/main.rs", MAIN),
        ("src/bin/tool.rs", MAIN),
        ("part/src/lib.rs", LIBRARY),
        ("part/data.txt", "data"),
    ] {
        sandbox.write(file, text);
    }
    sandbox.write("part/tests/more.rs", "#[test]\nfn reads_more() {}\n");
    sandbox
}

#[test]
fn run_builds_the_default_binary_and_rebuilds_at_a_restart() {
    let sandbox = workspace();
    let mut agent = sandbox.client();
    agent
        .launch("cargo run -q -- in.txt --flag", &["src/main.rs:3"])
        .starts("s1 stopped at src/main.rs:3")
        .shows(r#"words = ["in.txt", "--flag"]"#);
    sandbox.write("src/main.rs", &MAIN.replace("words.len()", "absent"));
    agent
        .refused("build-failed", "restart", json!({ "wait": 50 }))
        .starts("s1 ended")
        .has("cannot find value `absent`")
        .lacks("Compiling");
    sandbox.write("src/main.rs", &format!("// new\n{MAIN}"));
    agent.call("restart", json!({ "wait": 50 })).starts("s1 stopped at src/main.rs:4");
    agent
        .launch("cargo run --bin tool one", &["tool.rs:3"])
        .starts("s2 stopped at src/bin/tool.rs:3")
        .shows(r#"words = ["one"]"#);
}

#[test]
fn test_finds_the_one_executable_and_stops_at_the_failure() {
    let sandbox = workspace();
    let mut agent = sandbox.client();
    let stop = agent
        .launch("cargo test --workspace reads_a_file", &[])
        .starts("s1 stopped at part/src/lib.rs:4")
        .shows(r#"text = "data""#);
    stop.has(r#"panic: assertion `left == right` failed; left: "data"; right: "other""#);
    agent.step("continue").starts("s1 exited 101");
    agent
        .refused("bad-command", "launch", json!({ "command": "cargo test -p part reads", "wait": 50 }))
        .has("--lib (of part), --test more");
    agent.launch("cargo test -p part nothing", &[]).starts("s3 exited 0").has("no test ran");
    agent.refused("bad-command", "launch", json!({ "command": "cargo build" })).has("cargo run");
}
