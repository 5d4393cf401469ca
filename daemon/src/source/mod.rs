//! Source files as text: finding them, finding a statement in them, and finding it again after an
//! edit, and how values flow through them. No debugger is asked.

mod anchor;
mod binaries;
mod dwarf;
mod find;
pub mod flow;
mod locate;
mod paths;
mod text;

pub use anchor::follow;
pub use binaries::{is_built_from, outdated};
pub use dwarf::optimised;
pub use find::{definitions, walk};
pub use locate::Locator;
pub use paths::{PathMap, origin};
pub use text::{SourceFile, Sources, identifiers, read_text};
