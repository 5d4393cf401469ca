//! The end of what an adapter wrote outside the protocol, kept to explain its death.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncRead, AsyncReadExt};

const KEPT_BYTES: usize = 2048;
const SHOWN_LINES: usize = 6;

#[derive(Clone, Default)]
pub struct LastWords(Arc<Mutex<Vec<u8>>>);

impl LastWords {
    pub fn push(&self, bytes: &[u8]) {
        if let Ok(mut kept) = self.0.lock() {
            kept.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
            let excess = kept.len().saturating_sub(KEPT_BYTES);
            kept.drain(..excess);
        }
    }

    /// Reads to the end, so that the writer never blocks.
    pub async fn collect(self, mut stream: impl AsyncRead + Unpin) {
        let mut chunk = vec![0; 8192];
        while let Ok(read @ 1..) = stream.read(&mut chunk).await {
            self.push(&chunk[..read]);
        }
    }

    /// `None` if it said nothing.
    pub fn text(&self) -> Option<String> {
        let kept = String::from_utf8_lossy(&self.0.lock().ok()?).into_owned();
        let lines: Vec<&str> = kept.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let text = lines[lines.len().saturating_sub(SHOWN_LINES)..].join(" / ");
        Some(text[text.ceil_char_boundary(text.len().saturating_sub(500))..].to_owned())
            .filter(|text| !text.is_empty())
    }
}
