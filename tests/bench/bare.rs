//! The floor: a debug adapter driven directly, with the same tuning that dapmcp gives it.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::process::{Child, Stdio};

use dapmcp_protocol::dap::{Decoder, Piece, encode};
use serde_json::{Value, json};

use crate::support::{Sandbox, processes, test_tool};

pub struct Adapter {
    process: Child,
    decoder: Decoder,
    events: VecDeque<Value>,
    seq: u64,
    thread: Value,
}

impl Adapter {
    /// Launches the program built from `file`, runs to `line`, reads the locals and clears the breakpoint.
    pub fn stop_at(sandbox: &Sandbox, file: &str, line: usize) -> Self {
        let (path, is_python) = (sandbox.project.join(file), file.ends_with(".py"));
        let lldb =
            if std::path::Path::new("/usr/bin/lldb-dap-22").exists() { "lldb-dap-22" } else { "lldb-dap" };
        let mut command = sandbox.command(if is_python { python(sandbox) } else { lldb });
        let launch = if is_python {
            command.arg(test_tool("debugpy/debugpy/adapter"));
            json!({ "program": path, "justMyCode": false, "variablePresentation": { "all": "hide", "protected": "inline" } })
        } else {
            json!({ "program": path.with_extension(""), "initCommands": ["settings set symbols.enable-external-lookup false"] })
        };
        let process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut adapter = Self {
            process,
            decoder: Decoder::default(),
            events: VecDeque::new(),
            seq: 0,
            thread: Value::Null,
        };
        adapter.request("initialize", json!({ "adapterID": "bare", "pathFormat": "path", "linesStartAt1": true, "columnsStartAt1": true }));
        adapter.send("launch", launch);
        adapter.event("initialized");
        if is_python {
            let no_delay = "__import__('pydevd').get_global_debugger().writer.sock.setsockopt(6, 1, 1)";
            adapter.request("evaluate", json!({ "context": "repl", "expression": no_delay }));
        }
        adapter.request(
            "setBreakpoints",
            json!({ "source": { "path": path }, "breakpoints": [{ "line": line }] }),
        );
        adapter.request("configurationDone", json!({}));
        adapter.read_stop();
        adapter.send("setBreakpoints", json!({ "source": { "path": path }, "breakpoints": [] }));
        adapter
    }

    pub fn step(&mut self) {
        self.send("next", json!({ "threadId": self.thread }));
        self.read_stop();
    }

    fn read_stop(&mut self) {
        self.thread = self.event("stopped")["threadId"].take();
        let stack = self.request("stackTrace", json!({ "threadId": self.thread, "levels": 20 }));
        let scopes = self.request("scopes", json!({ "frameId": stack["stackFrames"][0]["id"] }));
        let locals = self
            .request("variables", json!({ "variablesReference": scopes["scopes"][0]["variablesReference"] }));
        assert!(locals["variables"][0].is_object());
    }

    fn send(&mut self, command: &str, arguments: Value) {
        self.seq += 1;
        let request =
            json!({ "seq": self.seq, "type": "request", "command": command, "arguments": arguments });
        self.process.stdin.as_mut().unwrap().write_all(&encode(request.to_string().as_bytes())).unwrap();
    }

    fn request(&mut self, command: &str, arguments: Value) -> Value {
        self.send(command, arguments);
        loop {
            let mut message = self.receive();
            if message["request_seq"] == self.seq {
                return message["body"].take();
            }
            self.events.push_back(message);
        }
    }

    fn event(&mut self, name: &str) -> Value {
        loop {
            let mut message = self.events.pop_front().unwrap_or_else(|| self.receive());
            if message["event"] == name {
                return message["body"].take();
            }
        }
    }

    fn receive(&mut self) -> Value {
        let mut chunk = [0; 16 << 10];
        loop {
            match self.decoder.pull().unwrap() {
                Some(Piece::Frame(frame)) => return serde_json::from_slice(&frame).unwrap(),
                Some(Piece::Stray(_)) => {}
                None => {
                    let read = self.process.stdout.as_mut().unwrap().read(&mut chunk).unwrap();
                    assert!(read > 0, "the adapter exited");
                    self.decoder.feed(&chunk[..read]);
                }
            }
        }
    }
}

/// The interpreter itself, without any shim in front of it.
fn python(sandbox: &Sandbox) -> &'static str {
    static PYTHON: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    PYTHON.get_or_init(|| sandbox.run("python3", &["-c", "import sys; print(sys.executable, end='')"]))
}

impl Drop for Adapter {
    fn drop(&mut self) {
        processes::descendants(self.process.id()).into_iter().for_each(processes::kill);
        let _ = (self.process.kill(), self.process.wait());
    }
}
