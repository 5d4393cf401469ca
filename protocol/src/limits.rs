//! The bounds on what a peer may send.

/// Bytes in one line from a client.
pub const LINE_BYTES: usize = 8 << 20;
/// Levels of nesting in one message from a client.
pub const NESTING: usize = 64;
/// Unanswered requests on one connection.
pub const CALLS_IN_FLIGHT: usize = 1024;
/// Bytes in one message from a debug adapter.
pub const DAP_MESSAGE_BYTES: usize = 64 << 20;
