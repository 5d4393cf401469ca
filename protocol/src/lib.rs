//! What the shim, the daemon and debug adapters say to each other, and where the files live.
//! Data and codecs only: no runtime, no MCP library.

pub mod control;
pub mod dap;
pub mod hello;
pub mod limits;
pub mod paths;

/// This release. The shim compares it with the daemon's.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// One message of a line-delimited JSON protocol, with its newline.
pub fn json_line(message: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_else(|_| b"null".to_vec());
    line.push(b'\n');
    line
}
