//! The Debug Adapter Protocol: framing, the envelope, and the fields that we read.
//! Reading is lenient, because adapters omit, null and misuse fields.

mod framing;
mod lenient;
mod message;
mod types;

pub use framing::{Decoder, Piece, TooLarge, encode};
pub use message::{Body, Message};
pub use types::*;
