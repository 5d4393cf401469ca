//! DAP messages over stdio or TCP.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::sync::mpsc::{Receiver, channel};

use dapmcp_protocol::dap::{Decoder, Piece, encode};
use serde_json::{Value, json};

pub struct Wire {
    output: RefCell<Box<dyn Write>>,
    noisy: bool,
}

impl Wire {
    pub fn open(port: Option<u16>, noisy: bool) -> (Self, Receiver<Value>) {
        let (mut input, output): (Box<dyn Read + Send>, Box<dyn Write>) = match port {
            Some(port) => {
                let (stream, _) = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap().accept().unwrap();
                (Box::new(stream.try_clone().unwrap()), Box::new(stream))
            }
            None => (Box::new(std::io::stdin()), Box::new(std::io::stdout())),
        };
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            let (mut decoder, mut chunk) = (Decoder::default(), [0; 4096]);
            while let Ok(read @ 1..) = input.read(&mut chunk) {
                decoder.feed(&chunk[..read]);
                while let Some(Piece::Frame(frame)) = decoder.pull().unwrap() {
                    let _ = sender.send(serde_json::from_slice(&frame).unwrap());
                }
            }
        });
        (Self { output: RefCell::new(output), noisy }, messages)
    }

    pub fn raw(&self, bytes: &[u8]) {
        let mut output = self.output.borrow_mut();
        let _ = output.write_all(bytes).and_then(|()| output.flush());
    }

    pub fn send(&self, mut message: Value) {
        if self.noisy {
            self.raw(b"warning: stray text\n");
            for noise in [
                r#"{"type":"event","event":"novel"}"#,
                r#"{"type":"request","seq":0,"command":"novel"}"#,
                r#"{"type":"event","event":"thread"}"#,
                "[not DAP",
            ] {
                self.raw(&encode(noise.as_bytes()));
            }
        }
        message["seq"] = 0.into();
        message.as_object_mut().unwrap().retain(|_, field| !field.is_null());
        self.raw(&encode(message.to_string().as_bytes()));
    }

    pub fn event(&self, name: &str, body: Value) {
        self.send(json!({ "type": "event", "event": name, "body": body }));
    }

    pub fn respond(&self, request: &Value, body: Value) {
        self.send(json!({ "type": "response", "request_seq": request["seq"], "command": request["command"], "success": true, "body": body }));
    }

    pub fn refuse(&self, request: &Value, why: &str) {
        self.send(json!({ "type": "response", "request_seq": request["seq"], "command": request["command"], "success": false, "message": why }));
    }
}
