//! The tools as commands.

use crate::support::Sandbox;

#[test]
fn commands_drive_a_debug_session_as_one_client() {
    let sandbox = Sandbox::new();
    sandbox.fixture("orders.py");
    let run = |code: i32, args: &[&str]| {
        let (exit, printed) = sandbox.cli(args);
        assert_eq!(exit, code, "{}", printed.text);
        printed
    };
    run(
        0,
        &[
            "launch",
            "--break",
            "orders.py:11 if i == 3",
            "--",
            "WORD=a b",
            "python3",
            "orders.py",
            "c d",
            "$e",
        ],
    )
    .shows("total = 18");
    run(0, &["step", "over"]).shows("total = 30 (was 18)");
    run(0, &["eval", "sys.argv[1:]", "--eval", "-i", "--eval", "__import__('os').environ['WORD']"])
        .has("['c d', '$e']")
        .shows("-i = -3")
        .has("'a b'");
    assert_eq!(run(0, &["state", "--json"]).json()["stop"]["line"], 12);
    run(0, &["--as", "ada", "step"]).has("not moved");
    run(0, &["step", "--as", "ada"]).has("orders.py:9");
    run(0, &["breakpoints"]).has("meanwhile: ada stepped over, stopped at orders.py:9");
    run(1, &["eval", "nonsense"]).has("NameError");
    run(2, &["step", "sideways"]).has("continue, over");
    run(2, &["state", "--frame", "x"]).has("whole number");
    run(2, &["nonsense"]).has("Usage");
    run(0, &["end", "s1"]).starts("s1 ended");
    run(0, &["at", "orders.py:11", "--eval", "total + 1", "--no-daemon"]).shows("total + 1 = 1");
    sandbox.assert_nothing_left();
}
