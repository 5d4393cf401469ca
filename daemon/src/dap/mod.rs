//! One connection to a debug adapter: requests out, responses matched, everything else handed on.
//! It knows no debugger and no debug session.

mod connection;
mod last_words;

pub use connection::{Connection, Inbox, Incoming};
pub use last_words::LastWords;
