//! A failing Python test stops where it failed, and not at its runner's exit.

use serde_json::json;

use crate::support::{Sandbox, test_tool};

#[test]
fn pytest() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(test_tool("venv"), sandbox.project.join(".venv")).unwrap();
    let source = "import pytest\ndef test_passes():\n    with pytest.raises(KeyError):\n        {}['k']\n@pytest.mark.xfail\ndef test_known():\n    assert False\ndef test_total():\n    total = 2 + 2\n    assert total == 5\n";
    sandbox.write("test_sum.py", source);
    let mut agent = sandbox.client();
    for command in ["pytest -q", "python3 -m pytest test_sum.py::test_total -x"] {
        let stop = agent
            .launch(command, &[])
            .has(" stopped at test_sum.py:10 in test_total")
            .has("AssertionError: assert 4 == 5");
        stop.shows("total = 4").lacks("@py").lacks("bin/pytest").at_most(1200);
        agent.eval("total * 2").shows("total * 2 = 8");
        agent.step("continue").has(" exited 1").has("1 failed").lacks("warning");
    }
    agent.call("launch", json!({ "command": "pytest -q", "exceptions": "none" })).has(" exited 1");
    agent.launch("pytest -k nothing", &[]).has(" exited 5").has("no test ran");
    agent.call("at", json!({ "at": "test_sum.py:10" })).has("(breakpoint 1, hit 1)").shows("total = 4");
}

#[test]
fn unittest() {
    let sandbox = Sandbox::new();
    let source = "import unittest\nclass Sum(unittest.TestCase):\n    def test_total(self):\n        total = 2 + 2\n        self.assertEqual(total, 5)\n";
    sandbox.write("test_sum.py", source);
    let mut agent = sandbox.client();
    agent
        .launch("python3 -m unittest", &[])
        .starts("s1 stopped at test_sum.py:5 in test_total")
        .has("AssertionError: 4 != 5")
        .shows("total = 4");
    agent.step("continue").starts("s1 exited 1").has("FAILED (failures=1)");
}
