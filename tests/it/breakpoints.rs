//! Where breakpoints bind, when they act, and what is said of those that do not.

use serde_json::json;

use crate::main_job::ORDERS;
use crate::support::{Client, Sandbox};

#[test]
fn moved_pending_and_unbindable_ones_are_said_at_once_and_at_the_exit() {
    let sandbox = Sandbox::new();
    sandbox.write("unused.py", "def f():\n    return 1\n");
    let command = sandbox.program("app.py", "a = 1\n# a comment\nb = 2\nif a > b:\n    print('never')\n");
    let mut agent = sandbox.client();
    let stop = agent
        .launch(&command, &["app.py:2", "app.py:900", "unused.py:2", "app.py:5", "missing"])
        .starts("s1 stopped at app.py:3 ");
    stop.has("breakpoint 1: app.py:3 `b = 2` · moved from line 2")
        .has("breakpoint 2: app.py:900 · unbindable: the file has only 5 lines")
        .has("breakpoint 3: unused.py:2 `return 1` · pending: its module has not been imported")
        .has("breakpoint 5: missing · pending: the project defines no function");
    let exit = agent.step("continue").starts("s1 exited 0").lacks("breakpoint 1");
    exit.has("app.py:900 · never hit")
        .has("never hit: its module has not been imported")
        .has("`print('never')` · never hit: the line did not run");
}

#[test]
fn a_binary_without_debug_information_is_said() {
    let sandbox = Sandbox::new();
    sandbox.write("app.c", "int main(void) {\n    return 0;\n}\n");
    sandbox.run("cc", &["app.c", "-o", "app"]);
    let mut agent = sandbox.client();
    let stop =
        agent.launch("./app", &["app.c:2", "main"]).starts("s1 stopped in main").has("rebuild it with -g");
    stop.has("app.c:2 `return 0;` · unbindable: app has no debug information").lacks("locals: none");
    agent.step("continue").starts("s1 exited 0").has("never hit: app has no debug information");
}

#[test]
fn an_interpreter_without_a_debugger_is_said_and_never_called_stale() {
    let sandbox = Sandbox::new();
    sandbox.write("app.pl", "my $zero = 0;\nprint 1 / $zero;\n");
    sandbox.write("extension.c", "int one(void) {\n    return 1;\n}\n");
    let (mut agent, said) = (sandbox.client(), "this debugs perl itself");
    agent.launch("perl app.pl", &["app.pl:2", "extension.c:2"]).starts("s1 exited").has(said).lacks("older");
    agent.call("crash", json!({ "command": "perl app.pl" })).has(said);
}

#[test]
fn a_native_line_without_code_moves_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("other.c", "int other(void) {\n    return 1;\n}\n");
    let command = sandbox.program(
        "app.c",
        "int main(void) {\n    /* a comment */\n    int unset;\n    unset = 4;\n    return 0;\n}\n",
    );
    let stop = sandbox.client().launch(&command, &["app.c:2", "other.c:2"]).starts("s1 stopped at app.c:4 ");
    stop.has("`unset = 4;` · moved from line 2").has("other.c:2 `return 1;` · pending");
}

#[test]
fn text_that_matches_two_lines_is_refused() {
    let sandbox = Sandbox::new();
    let command = sandbox.program("app.py", "n = 0\nn += 1\nn += 10\n");
    let refusal = sandbox.client().refused(
        "bad-location",
        "launch",
        json!({ "command": command, "breakpoints": [r#"app.py:"n += 1""#] }),
    );
    refusal.has("app.py:2 `n += 1`").has("app.py:3 `n += 10`");
}

#[test]
fn a_project_behind_a_link_stops_by_either_spelling() {
    let sandbox = Sandbox::new();
    let spellings = [sandbox.project.clone(), sandbox.root.path().join("link")];
    std::os::unix::fs::symlink(&spellings[0], &spellings[1]).unwrap();
    sandbox.write("app.c", "int main(void) {\n    return 0;\n}\n");
    sandbox.write("app.py", "a = 1\nb = 2\n");
    for built in &spellings {
        sandbox.run("cc", &["-g", built.join("app.c").to_str().unwrap(), "-o", "app"]);
        for (given, (program, file)) in
            spellings.iter().flat_map(|given| [(given, ("app", "app.c")), (given, ("app.py", "app.py"))])
        {
            let mut agent = Client::connect(sandbox.shim(&["--project", given.to_str().unwrap()]), "agent");
            agent
                .launch(
                    built.join(program).to_str().unwrap(),
                    &[&format!("{}:2", given.join(file).display())],
                )
                .has(&format!(" stopped at {file}:2 "));
            agent.call("end", json!({}));
        }
    }
}

#[test]
fn hits_logpoints_and_functions_mean_the_same_in_every_language() {
    for file in ORDERS {
        let sandbox = Sandbox::new();
        let (command, mut agent) = (sandbox.fixture(file), sandbox.client());
        agent.launch(&command, &["price"]).has("price (breakpoint 1, hit 1)");
        let adding = format!(r#"{file}:"total += cost""#);
        agent.call(
            "breakpoints",
            json!({ "add": [format!("{adding} if i < 2")], "log": "i={i} cost={cost} {nonsense}" }),
        );
        agent.call("breakpoints", json!({ "add": [format!("{adding} if i % 2 == 1")], "hit": 3 }));
        let stop = agent.step("continue").has("(breakpoint 3, hit 3)").shows("i = 5");
        stop.has("| [log 2] i=0 cost=3 <error: ").has("| [log 2] i=1 cost=6").lacks("i=2");
        agent.call("breakpoints", json!({})).has("2 hits").has("3 hits");

        let sku = if file.ends_with(".py") { "item['sku']" } else { "item.sku" };
        agent
            .call("step", json!({ "to": format!(r#"{adding} if {sku} == "s9""#) }))
            .has("(reached)")
            .shows("i = 9");
        agent.call("breakpoints", json!({ "add": [format!("{adding} if nonsense > 1")] }));
        agent.step("continue").has("stopped because the condition `nonsense > 1` failed: ").shows("i = 10");
    }
}

#[test]
fn a_function_is_the_one_that_was_named() {
    let python = "class A:\n    def parse(self):\n        return 1\nclass B:\n    def parse(self):\n        return 2\nA().parse()\nB().parse()\n";
    let rust = "struct A;\nimpl A { fn parse(&self) -> i32 { \"1\".parse().unwrap() } }\nstruct B;\nimpl B {\n    fn parse(&self) -> i32 { 2 }\n}\nfn main() { A.parse(); B.parse(); }\n";
    for (file, source, name) in [("app.py", python, "B.parse"), ("app.rs", rust, "B::parse")] {
        let sandbox = Sandbox::new();
        let mut agent = sandbox.client();
        agent
            .launch(&sandbox.program(file, source), &[name])
            .starts(&format!("s1 stopped at {file}:5 "))
            .has("hit 1");
        agent.step("continue").starts("s1 exited 0");
    }
}

#[test]
fn a_line_with_several_addresses_is_one_hit_for_each_pass() {
    let sandbox = Sandbox::new();
    let command = sandbox.program(
        "app.rs",
        "fn main() {\n    for i in 0..3 {\n        println!(\"{} {}\", i, i * 2);\n    }\n}\n",
    );
    let mut agent = sandbox.client();
    agent.launch(&command, &["app.rs:3"]).shows("i = 0");
    agent.step("continue").has("hit 2").shows("i = 1");
    agent.step("continue").has("hit 3").shows("i = 2");
    agent.step("continue").starts("s1 exited 0");
}

#[test]
fn no_hit_is_lost_among_threads() {
    let python = "import threading\ndef work():\n    for i in range(25):\n        x = i\nts = [threading.Thread(target=work) for _ in range(4)]\n[t.start() for t in ts]\n[t.join() for t in ts]\n";
    let c = "#include <pthread.h>\nvoid *work(void *x) {\n    for (long i = 0; i < 25; i++)\n        x = (void *)i;\n    return x;\n}\nint main(void) {\n    pthread_t t[4];\n    for (int i = 0; i < 4; i++) pthread_create(&t[i], 0, work, 0);\n    for (int i = 0; i < 4; i++) pthread_join(t[i], 0);\n}\n";
    for (file, source) in [("app.py", python), ("app.c", c)] {
        let sandbox = Sandbox::new();
        let mut agent = sandbox.client();
        agent
            .call("launch", json!({ "command": sandbox.program(file, source), "stop_on_entry": true }))
            .has("(entry)");
        agent.call("breakpoints", json!({ "add": [format!("{file}:4")], "log": "i={i}" }));
        agent.step("continue").starts("s1 exited 0").has("100 hits");
        assert_eq!(agent.call("io", json!({ "grep": "i=24" })).text.matches("i=24").count(), 4);
    }
}

#[test]
fn threads_that_arrive_together_each_stop() {
    let source = "import threading\ngate = threading.Barrier(3)\ndef work(n):\n    gate.wait()\n    return n\n[threading.Thread(target=work, args=(n,)).start() for n in range(3)]\n";
    let sandbox = Sandbox::new();
    let mut agent = sandbox.client();
    let stops = [
        agent.launch(&sandbox.program("app.py", source), &["app.py:5"]),
        agent.step("continue"),
        agent.step("continue"),
    ];
    assert!(
        (0..3).all(|n| stops.iter().any(|stop| stop.text.contains(&format!("locals: n = {n}")))),
        "{stops:?}"
    );
    agent.step("continue").starts("s1 exited 0");
}

#[test]
fn each_inlined_copy_is_a_hit() {
    let source = "static inline __attribute__((always_inline)) int twice(int n) {\n    return n * 2;\n}\nint main(void) {\n    int sum = twice(1);\n    sum += twice(2);\n    return sum - twice(3);\n}\n";
    let sandbox = Sandbox::new();
    let mut agent = sandbox.client();
    agent.launch(&sandbox.program("app.c", source), &["app.c:2"]).shows("n = 1");
    agent.step("continue").shows("n = 2");
    agent.step("continue").has("hit 3").shows("n = 3");
}

#[test]
fn rust_references_closures_and_trait_methods() {
    let source = "trait Run { fn run(&self) -> i32; }\nstruct Job;\nimpl Run for Job {\n    fn run(&self) -> i32 {\n        [1, 2, 3].iter().map(|x| {\n            x * 10\n        }).sum()\n    }\n}\nfn main() { Job.run(); }\n";
    let sandbox = Sandbox::new();
    let (command, mut agent) = (sandbox.program("app.rs", source), sandbox.client());
    agent
        .call("at", json!({ "at": "Job::run", "command": command }))
        .starts("s1 ended · stopped at app.rs:5");
    agent.launch(&command, &["app.rs:5", "app.rs:6 if x == 2"]).starts("s2 stopped at app.rs:5");
    agent.step("continue").has("(breakpoint 2, hit 1)").shows("x = 2");
    // The value at hand after this is `sum`'s, not the closure's.
    agent.step("out").has("it ran on past the return").lacks("returned");
}

#[test]
fn a_line_in_a_forked_child_is_not_said_not_to_have_run() {
    let sandbox = Sandbox::new();
    let command = sandbox.program("app.c", "int fork(void), wait(int *), puts(const char *);\nint main(void) {\n    if (!fork())\n        puts(\"child\");\n    wait(0);\n}\n");
    sandbox.client().launch(&command, &["app.c:4"]).has("| child").has("forked children are not debugged");
}

#[test]
fn namesakes_in_two_files_are_two_breakpoints() {
    let sandbox = Sandbox::new();
    for name in ["a.py", "b.py"] {
        sandbox.write(name, "def run():\n    return 1\n");
    }
    let command = sandbox.program("app.py", "import a, b\na.run()\nb.run()\n");
    let mut agent = sandbox.client();
    agent
        .launch(&command, &["a.py:run", "b.py:run", "a.py:run"])
        .starts("s1 stopped at a.py:")
        .lacks("breakpoint 3");
    agent.step("continue").starts("s1 stopped at b.py:").has("(breakpoint 2, hit 1)");
}

#[test]
fn the_line_of_a_deleted_statement_takes_a_new_breakpoint() {
    let sandbox = Sandbox::new();
    let command = sandbox.program("app.py", "a = 1\nprint('soon deleted')\nb = 2\n");
    let mut agent = sandbox.client();
    agent.launch(&command, &["app.py:1", "app.py:2"]).starts("s1 stopped at app.py:1 ");
    sandbox.write("app.py", "a = 1\nb = 2\n");
    agent
        .call("restart", json!({ "wait": 50 }))
        .starts("s1 stopped at app.py:1 ")
        .has("no longer in the file");
    agent.call("breakpoints", json!({ "add": ["app.py:2"] })).has("breakpoint 3: app.py:2 `b = 2`");
    agent.step("continue").starts("s1 stopped at app.py:2 ");
}

#[test]
fn the_search_for_a_function_reads_any_encoding_and_no_pipe() {
    let sandbox = Sandbox::new();
    sandbox.run("mkfifo", &["pipe.py"]);
    let source = b"# coding: latin-1\n# caf\xe9\ndef brew(cups):\n    return cups\nbrew(2)\n";
    std::fs::write(sandbox.write("app.py", ""), source).unwrap();
    // Without a command, the file to run is the one that defines the function.
    sandbox.client().call("at", json!({ "at": "brew", "wait": 50 })).has("in brew").shows("cups = 2");
}

#[test]
fn sending_breakpoints_again_uses_no_more_of_the_limit() {
    let sandbox = Sandbox::new().with_fake_adapter(&[]);
    let (command, mut agent) = (sandbox.program("a.fake", &"pass\n".repeat(600)), sandbox.client());
    let all: Vec<String> = (1..=600).map(|line| format!("a.fake:{line}")).collect();
    agent.call("launch", json!({ "command": command, "breakpoints": all })).starts("s1 stopped at a.fake:1");
    agent.call("breakpoints", json!({ "add": all }));
    agent.step("continue").starts("s1 stopped at a.fake:2").has("(breakpoint 2, hit 1");
}
