//! `Content-Length` framing. Text between frames is handed back, not treated as an error.

use crate::limits::DAP_MESSAGE_BYTES;

const HEADER: &[u8] = b"content-length:";
/// A header block that has not ended after this many bytes was stray text.
const LONGEST_HEADERS: usize = 512;

#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    Frame(Vec<u8>),
    Stray(Vec<u8>),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a DAP message of {0} bytes is over the limit of {DAP_MESSAGE_BYTES}")]
pub struct TooLarge(pub u64);

pub fn encode(body: &[u8]) -> Vec<u8> {
    [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

/// Turns bytes, however they are chunked, into frames.
#[derive(Default)]
pub struct Decoder {
    buffer: Vec<u8>,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next whole piece, or `None` when more bytes are needed.
    pub fn pull(&mut self) -> Result<Option<Piece>, TooLarge> {
        let start = self.possible_header();
        if start > 0 {
            return Ok(Some(Piece::Stray(self.take(start))));
        }
        let window = &self.buffer[..self.buffer.len().min(LONGEST_HEADERS)];
        let Some(line_end) = window.iter().position(|byte| *byte == b'\n') else {
            return Ok(self.give_up_on_header());
        };
        let digits = std::str::from_utf8(&window[HEADER.len()..line_end]).unwrap_or("");
        let Ok(length) = digits.trim().parse::<u64>() else {
            return Ok(Some(Piece::Stray(self.take(HEADER.len()))));
        };
        let Some(body) = end_of_headers(window) else {
            return Ok(self.give_up_on_header());
        };
        if length > DAP_MESSAGE_BYTES as u64 {
            return Err(TooLarge(length));
        }
        let end = body + length as usize;
        if self.buffer.len() < end {
            return Ok(None);
        }
        let mut frame = self.take(end);
        frame.drain(..body);
        Ok(Some(Piece::Frame(frame)))
    }

    /// Where a header starts, or might once more bytes come.
    fn possible_header(&self) -> usize {
        let starts_header = |rest: &[u8]| {
            let shared = rest.len().min(HEADER.len());
            rest[..shared].eq_ignore_ascii_case(&HEADER[..shared])
        };
        let all = self.buffer.len();
        (0..all).find(|at| starts_header(&self.buffer[*at..])).unwrap_or(all)
    }

    fn give_up_on_header(&mut self) -> Option<Piece> {
        (self.buffer.len() >= LONGEST_HEADERS).then(|| Piece::Stray(self.take(HEADER.len())))
    }

    fn take(&mut self, bytes: usize) -> Vec<u8> {
        let rest = self.buffer.split_off(bytes);
        std::mem::replace(&mut self.buffer, rest)
    }
}

fn end_of_headers(bytes: &[u8]) -> Option<usize> {
    (0..bytes.len()).find_map(|at| match bytes[at..] {
        [b'\n', b'\n', ..] => Some(at + 2),
        [b'\n', b'\r', b'\n', ..] => Some(at + 3),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn frames(stream: &[u8], chunk: usize) -> Result<Vec<Vec<u8>>, TooLarge> {
        let (mut decoder, mut found) = (Decoder::default(), Vec::new());
        for bytes in stream.chunks(chunk) {
            decoder.feed(bytes);
            while let Some(piece) = decoder.pull()? {
                if let Piece::Frame(frame) = piece {
                    found.push(frame);
                }
            }
        }
        Ok(found)
    }

    #[test]
    fn a_claimed_length_is_refused_before_it_is_allocated() {
        assert_eq!(frames(b"Content-Length: 99999999999\r\n\r\n", 7), Err(TooLarge(99999999999)));
    }

    #[test]
    fn other_headers_and_bare_newlines_are_accepted() {
        let stream = b"content-length: 2\r\nContent-Type: x\r\n\r\n{}Content-Length:1\n\n7";
        assert_eq!(frames(stream, 3).unwrap(), [b"{}".to_vec(), b"7".to_vec()]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_frame_is_lost_to_chunking_or_stray_text(
            parts in vec(("(Content-Length: x|Content-|[ -~\n]{0,30})", vec(any::<u8>(), 0..200)), 0..8),
            chunk in 1usize..64,
        ) {
            let stream: Vec<u8> =
                parts.iter().flat_map(|(stray, body)| [stray.as_bytes(), &encode(body)].concat()).collect();
            let bodies: Vec<_> = parts.into_iter().map(|(_, body)| body).collect();
            prop_assert_eq!(frames(&stream, chunk).unwrap(), bodies);
        }

        #[test]
        fn noise_decodes_the_same_however_it_is_chunked(
            noise in "(Content-Length:|[0-9]{1,3}|\r\n|\n| |.){0,60}", chunk in 1usize..16,
        ) {
            prop_assert_eq!(frames(noise.as_bytes(), chunk), frames(noise.as_bytes(), 4096));
        }
    }
}
