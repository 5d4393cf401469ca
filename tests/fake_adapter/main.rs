//! A scripted debug adapter, for the races and faults that no real one shows on demand.
//!
//! It "runs" a text file line by line. The variable `n` counts the lines run so far. These lines do
//! something, and any other does nothing:
//!
//! | `print TEXT` | writes a line of output |
//! | `goto N` | jumps, after a millisecond |
//! | `exit N` | ends the program |
//! | `stop REASON` | stops for that reason |
//! | `die WORDS` | the adapter writes to stderr and exits with 7 |
//! | `freeze` | the adapter never answers again |
//! | `hog` | the adapter takes 300 MB |
//! | `huge` | the adapter announces a message of a terabyte |
//!
//! Its flags are `--early` (answers `launch` at once), `--noisy` (bends the protocol),
//! `--flood` (1 MB on stderr), `--terminal` (has the file run by `sh` through `runInTerminal`),
//! `--script FILE` (runs that, whatever it is asked to), `--record FILE` (appends each request),
//! `--mute` (answers nothing), `--refuse` (refuses `next`), `--port N` (TCP) and `--chaos` (delays, refuses and dies at random).

mod wire;

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value, json};
use wire::Wire;

struct Adapter {
    wire: Wire,
    flags: Vec<String>,
    dice: fastrand::Rng,
    launch: Value,
    lines: Vec<String>,
    breakpoints: Vec<u64>,
    /// The line about to run, from 1.
    line: usize,
    n: u64,
    running: bool,
    stepping: bool,
}

pub fn main() {
    let flags: Vec<String> = std::env::args().collect();
    let port = flags.iter().skip_while(|flag| *flag != "--port").nth(1).map(|port| port.parse().unwrap());
    let (wire, requests) = Wire::open(port, flags.iter().any(|flag| flag == "--noisy"));
    let (dice, launch) = (fastrand::Rng::with_seed(0), Value::Null);
    let mut adapter = Adapter {
        wire,
        flags,
        dice,
        launch,
        lines: vec![],
        breakpoints: vec![],
        line: 1,
        n: 0,
        running: false,
        stepping: false,
    };
    if adapter.has("--flood") {
        eprintln!("{}", "x".repeat(1 << 20));
    }
    adapter.serve(&requests);
}

impl Adapter {
    fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    fn value(&self, flag: &str) -> Option<String> {
        self.flags.iter().skip_while(|given| *given != flag).nth(1).cloned()
    }

    fn by_chance(&mut self, one_in: u32) -> bool {
        self.has("--chaos") && self.dice.u32(..one_in) == 0
    }

    fn serve(&mut self, requests: &Receiver<Value>) {
        loop {
            match requests.recv_timeout(if self.running { Duration::ZERO } else { Duration::MAX }) {
                Ok(message) if message["type"] == "request" => self.handle(&message),
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => self.run_line(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn handle(&mut self, request: &Value) {
        let (command, arguments) = (request["command"].as_str().unwrap(), &request["arguments"]);
        if let Some(file) = self.value("--record") {
            let mut file = std::fs::File::options().create(true).append(true).open(file).unwrap();
            std::io::Write::write_all(&mut file, format!("{request}\n").as_bytes()).unwrap();
        }
        if self.has("--mute") {
            return;
        }
        if self.by_chance(10) {
            std::thread::sleep(Duration::from_millis(self.dice.u64(..15)));
        }
        if self.by_chance(400) {
            self.die("bad luck");
        }
        let body = match command {
            "initialize" => json!({ "supportsConfigurationDoneRequest": true, "supportsSetVariable": true }),
            "launch" | "attach" => return self.launch(request),
            "setBreakpoints" => {
                self.breakpoints = arguments["breakpoints"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|asked| asked["line"].as_u64().unwrap())
                    .collect();
                json!({ "breakpoints": self.breakpoints.iter().map(|line| json!({ "verified": true, "line": line })).collect::<Vec<_>>() })
            }
            "configurationDone" => return self.configured(request),
            "next" if self.has("--refuse") => return self.wire.refuse(request, "not today"),
            "continue" | "next" | "stepIn" | "stepOut" if self.running || self.by_chance(30) => {
                return self.wire.refuse(request, "not now");
            }
            "continue" | "next" | "stepIn" | "stepOut" => {
                (self.running, self.stepping) = (true, command != "continue");
                // The stop then comes before the answer.
                if self.has("--noisy") || self.by_chance(2) {
                    self.run_line();
                }
                Value::Null
            }
            "pause" => {
                if self.running {
                    self.stop("pause");
                }
                Value::Null
            }
            "threads" => json!({ "threads": [{ "id": 0, "name": "main" }] }),
            "stackTrace" => {
                let source = json!({ "path": self.launch["arguments"]["program"] });
                json!({ "stackFrames": [{ "id": 1, "name": "main", "line": self.line, "source": source }, { "id": 2, "name": "start", "line": -1 }] })
            }
            "scopes" => json!({ "scopes": [{ "name": "Locals", "variablesReference": 1 }] }),
            "variables" if arguments["variablesReference"] == 2 => {
                let (start, count) =
                    (arguments["start"].as_u64().unwrap(), arguments["count"].as_u64().unwrap());
                json!({ "variables": (start..start + count).map(|i| json!({ "name": i.to_string(), "value": (i * i).to_string() })).collect::<Vec<_>>() })
            }
            "variables" => {
                json!({ "variables": [{ "name": "n", "value": self.n.to_string(), "variablesReference": 0 }] })
            }
            "setVariable" => {
                self.n = arguments["value"].as_str().unwrap().parse().unwrap();
                Value::Null
            }
            "evaluate" => match arguments["expression"].as_str().unwrap() {
                "n" => json!({ "result": self.n.to_string() }),
                "squares" => {
                    json!({ "result": "list", "variablesReference": 2, "indexedVariables": 1_000_000 })
                }
                "forever" => return,
                "let go" => {
                    self.wire.event("terminated", Value::Null);
                    return self.wire.refuse(request, "gone");
                }
                other => match other.strip_prefix("n == ") {
                    Some(number) => json!({ "result": (number == self.n.to_string()).to_string() }),
                    None => return self.wire.refuse(request, "no such name"),
                },
            },
            "disconnect" => Value::Null,
            other => self.die(&format!("`{other}` was never advertised")),
        };
        self.wire.respond(request, body);
    }

    fn launch(&mut self, request: &Value) {
        self.launch = request.clone();
        if let Some(script) = self.value("--script") {
            self.launch["arguments"]["program"] = script.into();
        }
        let arguments = self.launch["arguments"].clone();
        self.lines = std::fs::read_to_string(arguments["program"].as_str().unwrap())
            .unwrap()
            .lines()
            .map(Into::into)
            .collect();
        self.dice.seed(arguments["seed"].as_u64().unwrap_or(0));
        if self.has("--terminal") {
            let arguments = json!({ "args": ["sh", arguments["program"]], "cwd": arguments["cwd"], "env": { "FROM_ADAPTER": "yes" } });
            self.wire.send(json!({ "type": "request", "command": "runInTerminal", "arguments": arguments }));
        }
        if self.has("--early") {
            self.wire.respond(request, Value::Null);
        }
        self.wire.event("initialized", Value::Null);
    }

    fn configured(&mut self, request: &Value) {
        self.wire.respond(request, Value::Null);
        if !self.has("--early") {
            self.wire.respond(&self.launch, Value::Null);
        }
        self.running = !self.has("--terminal");
        self.arrive();
    }

    fn run_line(&mut self) {
        let text = self.lines.get(self.line - 1).cloned().unwrap_or("exit 0".into());
        let (word, rest) = text.split_once(' ').unwrap_or((&text, ""));
        (self.line, self.n) = (self.line + 1, self.n + 1);
        match word {
            "print" => {
                self.wire.event("output", json!({ "category": "stdout", "output": format!("{rest}\n") }))
            }
            "goto" => {
                std::thread::sleep(Duration::from_millis(1));
                self.line = rest.parse().unwrap();
            }
            "exit" => {
                self.running = false;
                self.wire.event("exited", json!({ "exitCode": rest.parse::<i32>().unwrap() }));
                return self.wire.event("terminated", Value::Null);
            }
            "stop" => return self.stop(rest),
            "die" => self.die(rest),
            "hog" => std::mem::forget(std::hint::black_box(vec![1u8; 300 << 20])),
            "huge" => self.wire.raw(b"Content-Length: 1000000000000\r\n\r\n"),
            "freeze" => loop {
                std::thread::park();
            },
            _ => {}
        }
        self.arrive();
    }

    fn arrive(&mut self) {
        if self.breakpoints.contains(&(self.line as u64)) {
            self.stop("breakpoint");
        } else if self.stepping {
            self.stop("step");
        }
    }

    fn stop(&mut self, reason: &str) {
        (self.running, self.stepping) = (false, false);
        self.wire.event("stopped", json!({ "reason": reason, "threadId": 0 }));
    }

    fn die(&self, words: &str) -> ! {
        eprintln!("{words}");
        std::process::exit(7)
    }
}
