//! Values as their language would write them, and small replies however large they are.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn rust_values() {
    let source = r#"use std::collections::*;
struct Point { x: i32, name: String }
enum Shape { Empty, Named(i32, String), Sized { width: u8 } }
fn main() {
    let none: Option<String> = None;
    let blank = Some(String::new());
    let nested: Option<Option<String>> = Some(None);
    let failed: Result<i32, String> = Err("no\n".into());
    let (empty, named, sized) = (Shape::Empty, Shape::Named(1, "a".into()), Shape::Sized { width: 200 });
    let tiny = Shape::Named(2, String::with_capacity(1));
    let boxed = Some(Box::new(Point { x: -1, name: "é".into() }));
    let shared = std::rc::Rc::new(std::cell::RefCell::new(vec![1u8, 2]));
    let map = HashMap::from([("k", (1.5, 'c'))]);
    let tree: BTreeMap<u32, u32> = (0..500).map(|n| (n, n * n)).collect();
    let mut queue = VecDeque::from([2, 3]);
    queue.push_front(1);
    let (slice, order) = (&[7i8, -8][..], std::cmp::Ordering::Less);
    println!("done");
}
"#;
    let sandbox = Sandbox::new();
    let mut agent = sandbox.client();
    agent.launch(&sandbox.program("app.rs", source), &[r#"app.rs:"println""#]).shows("none = None");
    for (expression, value) in [
        ("blank", r#"Some("")"#),
        ("nested", "Some(None)"),
        ("failed", r#"Err("no\n")"#),
        ("empty", "Empty"),
        ("named", r#"Named(1, "a")"#),
        ("sized", "Sized {width: 200}"),
        ("tiny", r#"Named(2, "")"#),
        ("boxed", r#"Some(Point {x: -1, name: "é"})"#),
        ("shared", "[1, 2]"),
        ("map", r#"{"k": (1.5, 'c')}"#),
        ("queue", "[1, 2, 3]"),
        ("slice", "[7, -8]"),
        ("order", "Less"),
        ("tree[&499]", "249001"),
        (r#"map["k"].0 * 2.0"#, "3"),
        ("tree.len() + 1", "501"),
        ("none.is_none() && named.1 == \"a\"", "true"),
        ("slice[1] < 0", "true"),
        ("boxed.unwrap().x - 1", "-2"),
        ("none == None", "true"),
        ("queue.len() > 5 && queue[5] == 1", "false"),
    ] {
        agent.eval(expression).shows(&format!("{expression} = {value}"));
    }
    agent
        .refused("eval-failed", "eval", json!({ "eval": ["queue[3]", "queue.iter().count()"] }))
        .has("out of range")
        .has("cannot call Rust methods");
}

#[test]
fn c_and_cpp_values() {
    let source = r#"#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>
struct Node { int n; const char *label; Node *next; };
int main() {
    std::vector<std::string> words{"a", "b"};
    std::map<std::string, int> counts{{"a", 1}};
    std::optional<int> some = 3, none;
    auto owned = std::make_unique<int>(5);
    Node node{1, "one", nullptr};
    char buffer[16] = "abc";
    unsigned char byte = 200;
    int later = 9;
    return later;
}
"#;
    let sandbox = Sandbox::new();
    let mut agent = sandbox.client();
    let stop = agent.launch(
        &sandbox.program("app.cpp", source),
        &[r#"app.cpp:"int later" if strcmp(node.label, "one") == 0 && words[1] == "b""#],
    );
    let stop = stop
        .shows(r#"words = ["a", "b"]"#)
        .shows(r#"counts = {"a": 1}"#)
        .shows("some = 3")
        .shows("none = nullopt")
        .has(" -> 5;");
    stop.shows(r#"node = {n: 1, label: "one", next: NULL}"#)
        .shows(r#"buffer = "abc""#)
        .shows("byte = 200")
        .lacks("failed")
        .lacks("locals: later");
    for (expression, value) in [
        ("words.size() * 2", "4"),
        (r#"counts["a"]"#, "1"),
        ("strlen(buffer)", "3"),
        ("buffer[1]", "'b'"),
        ("sizeof(node.n)", "4"),
        ("!node.next", "true"),
    ] {
        agent.eval(expression).shows(&format!("{expression} = {value}"));
    }
    agent
        .refused("eval-failed", "eval", json!({ "eval": ["later", "node.next->n"] }))
        .has("no value yet")
        .has("`node.next` is NULL");
}

#[test]
fn huge_and_cyclic_python_values_are_paged() {
    let source = "class Node:\n    pass\ndef f():\n    text, many, node = 'ab' * 5_000_000, list(range(1_000_000)), Node()\n    node.me = node\n    loop = [many]\n    loop.append(loop)\n    many[250] = -1\n    return 1\nf()\n";
    let sandbox = Sandbox::new();
    let mut agent = sandbox.client();
    agent
        .launch(&sandbox.program("app.py", source), &["app.py:8"])
        .has("text = str[10000000] 'abab")
        .has("many = list[1000000] [0, 1, ")
        .has("Node(me=Node(")
        .at_most(1200);
    agent
        .step("over")
        .has("many = list[1000000] […, -1, 251")
        .has("(was list[1000000] …, 250, 251")
        .at_most(400);
    agent.eval("many").shows("[19] = 19").has("999980 more: debug_eval start=20").at_most(600);
    agent
        .call("eval", json!({ "eval": "many", "start": 999_998, "count": 5 }))
        .shows("[999999] = 999999")
        .lacks("more");
    agent
        .call("eval", json!({ "eval": "text", "start": 9_999_995, "count": 3 }))
        .has("…'bab'…")
        .has("2 more: debug_eval start=9999998");
    agent
        .call("eval", json!({ "eval": ["loop", "node", "text"], "depth": 50, "count": 100_000 }))
        .lacks("cut to fit");
}

#[test]
fn huge_and_cyclic_native_values_are_paged() {
    let source = "#include <stdlib.h>\n#include <string.h>\nstruct node { struct node *next; };\nint main(void) {\n    int many[1000000] = {[999999] = 7};\n    char *text = memset(calloc(10000001, 1), 'a', 10000000);\n    struct node loop = {&loop};\n    return 0;\n}\n";
    let sandbox = Sandbox::new();
    let mut agent = sandbox.client();
    agent
        .launch(&sandbox.program("app.c", source), &["app.c:8"])
        .has("many = int[1000000] [0, 0")
        .has("\"aaaa")
        .at_most(1200);
    agent.call("eval", json!({ "eval": "many", "start": 999_999 })).shows("[999999] = 7");
    agent.call("eval", json!({ "eval": "text", "start": 9_999_998 })).has("…\"aa\"").lacks("more");
    agent.call("eval", json!({ "eval": "loop", "depth": 50 })).at_most(2500);
}

#[test]
fn a_hundred_thousand_frames_are_folded_and_paged() {
    let python = "import sys\nsys.setrecursionlimit(200000)\ndef down(n):\n    if n == 0:\n        return 0\n    return down(n - 1) + 1\ndown(100000)\n";
    let c = "\n\nint down(int n) {\n    if (n == 0)\n        return 0;\n    return down(n - 1) + 1;\n}\nint main(void) { down(100000); }\n";
    for (file, source) in [("app.py", python), ("app.c", c)] {
        let sandbox = Sandbox::new();
        sandbox.configure(json!({ "request_timeout_seconds": 50 }));
        let mut agent = sandbox.client();
        let stop =
            agent.launch(&sandbox.program(file, source), &[&format!("{file}:5")]).shows("n = 0").at_most(600);
        stop.has(&format!("#1-62 down {file}:6 < ")).has("more: debug_state frame=63");
        agent
            .call("state", json!({ "frame": 500 }))
            .shows("n = 500")
            .has("stack: #500-562 down")
            .at_most(900);
    }
}

#[test]
fn code_that_never_returns_does_not_hold_a_call() {
    let source = "import time\nclass Spin:\n    def __repr__(self):\n        while True: pass\n    @property\n    def nap(self):\n        time.sleep(9999)\ndef f():\n    spin, n = Spin(), 4\n    return n\nf()\n";
    let sandbox = Sandbox::new();
    sandbox.configure(json!({ "request_timeout_seconds": 4 }));
    let mut agent = sandbox.client();
    agent
        .launch(&sandbox.program("app.py", source), &["app.py:10"])
        .has("__repr__ did not return")
        .shows("n = 4");
    agent
        .call("eval", json!({ "eval": ["spin.nap", "n"] }))
        .has("spin.nap = <error: interrupted after 2 s")
        .shows("n = 4");
    // This one cannot even be interrupted.
    agent.refused("adapter-timeout", "eval", json!({ "eval": ["sum(iter(int, 1))", "n"] }));
    agent.call("end", json!({})).starts("s1 ended");

    agent.launch(
        &sandbox.program(
            "app.c",
            "int spin(void) { for (;;); }\nint main(void) {\n    int n = 4;\n    return n;\n}\n",
        ),
        &["app.c:4"],
    );
    agent.call("eval", json!({ "eval": ["spin()", "n"] })).has("spin() = <error: ").shows("n = 4");
    agent.call("end", json!({}));
    sandbox.assert_nothing_left();
}

#[test]
fn cpp_objects_that_trip_lldb_s_own_formatters() {
    let source = "#include <memory>\n#include <string>\n#include <vector>\nstruct Shape { std::string name = \"s\"; virtual ~Shape() {} };\nstruct Rect : Shape { double w = 3.14; float h = 0.1f; };\nint main() {\n    std::vector<std::unique_ptr<Shape>> shapes;\n    shapes.push_back(std::make_unique<Rect>());\n    Rect rect;\n    int *heap = new int[3]{7, 8, 9};\n    return 0;\n}\n";
    let sandbox = Sandbox::new();
    let mut agent = sandbox.client();
    agent
        .launch(&sandbox.program("app.cpp", source), &["app.cpp:11"])
        .has("shapes = [0x")
        .shows(r#"rect = {Shape: {name: "s"}, w: 3.14, h: 0.1}"#);
    agent.eval("shapes[0]->name").shows(r#"shapes[0]->name = "s""#);
    agent.call("eval", json!({ "eval": "heap", "start": 1, "count": 2 })).shows("[2] = 9").lacks("[0]");
}
