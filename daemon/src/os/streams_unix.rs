//! A program's standard streams: pipes, or a terminal that passes bytes unchanged. stdout and
//! stderr share one stream, which keeps their order.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::Mutex;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, InputModes, LocalModes, OutputModes, SpecialCodeIndex};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

const END_OF_FILE: u8 = 0x04;
const LITERAL_NEXT: u8 = 0x16;

pub struct Streams {
    output: AsyncFd<OwnedFd>,
    /// Held while reading, so that two readers cannot reorder the output.
    sink: Mutex<Sink>,
    /// The program's stdin and stdout. Holding them means that our ends never hang up.
    program_ends: [OwnedFd; 2],
    terminal: Option<String>,
}

pub type Sink = Box<dyn FnMut(&[u8]) + Send>;

/// Our end of the program's stdin.
pub struct Input {
    end: AsyncFd<OwnedFd>,
    is_terminal: bool,
}

fn watched(end: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    rustix::io::ioctl_fionbio(&end, true)?;
    #[allow(unsafe_code)]
    // SAFETY: an `OwnedFd` stays open, and the same descriptor, until the `AsyncFd` drops it.
    Ok(unsafe { AsyncFd::register(end) }?)
}

impl Streams {
    pub fn open(terminal: bool, sink: Sink) -> io::Result<(Self, Input)> {
        let (output, input, program_ends, terminal) = if terminal {
            let (ours, theirs, path) = open_terminal()?;
            (ours.try_clone()?, ours, [theirs.try_clone()?, theirs], Some(path))
        } else {
            let ((output, stdout), (stdin, input)) = (io::pipe()?, io::pipe()?);
            (output.into(), input.into(), [stdin.into(), stdout.into()], None)
        };
        let input = Input { end: watched(input)?, is_terminal: terminal.is_some() };
        Ok((Self { output: watched(output)?, sink: Mutex::new(sink), program_ends, terminal }, input))
    }

    pub fn terminal(&self) -> Option<&str> {
        self.terminal.as_deref()
    }

    pub fn for_child(&self) -> io::Result<[Stdio; 3]> {
        let [stdin, stdout] = &self.program_ends;
        Ok([stdin.try_clone()?.into(), stdout.try_clone()?.into(), stdout.try_clone()?.into()])
    }

    /// Passes on everything that the program has written so far. `false` if more is waiting.
    pub fn drain(&self) -> bool {
        let mut sink = self.sink.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let mut chunk = Vec::with_capacity(128 << 10);
        let mut emptied = false;
        while !emptied && chunk.len() < chunk.capacity() {
            let read = rustix::io::read(&self.output, rustix::buffer::spare_capacity(&mut chunk));
            emptied = !matches!(read, Ok(1..) | Err(rustix::io::Errno::INTR));
        }
        if !chunk.is_empty() {
            sink(&chunk);
        }
        emptied
    }

    /// Drains for as long as it is polled.
    pub async fn pump(&self) {
        while let Ok(mut ready) = self.output.readable().await {
            if self.drain() {
                ready.clear_ready();
            }
            tokio::task::yield_now().await;
        }
    }

    /// Lets a detached program go on writing after the daemon is gone. `cat` discards its output
    /// and exits when it does.
    pub fn abandon(&self) -> io::Result<()> {
        let output = self.output.get_ref().try_clone()?;
        rustix::io::ioctl_fionbio(&output, false)?;
        let mut cat = std::process::Command::new("/bin/cat");
        super::detach::spawn(cat.stdin(output).stdout(Stdio::null()).stderr(Stdio::null())).map(drop)
    }
}

/// Line mode is the only one with an end of input, so it stays on, with its editing keys off.
fn open_terminal() -> io::Result<(OwnedFd, OwnedFd, String)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let ours = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
    rustix::pty::grantpt(&ours)?;
    rustix::pty::unlockpt(&ours)?;
    let path = rustix::pty::ptsname(&ours, Vec::new())?;
    let theirs = rustix::fs::open(&path, flags, Mode::empty())?;
    let mut modes = termios::tcgetattr(&theirs)?;
    modes.input_modes = InputModes::empty();
    modes.output_modes = OutputModes::empty();
    modes.local_modes = LocalModes::ICANON | LocalModes::IEXTEN;
    modes.special_codes[SpecialCodeIndex::VEOF] = END_OF_FILE;
    modes.special_codes[SpecialCodeIndex::VLNEXT] = LITERAL_NEXT;
    termios::tcsetattr(&theirs, termios::OptionalActions::Now, &modes)?;
    let size = termios::Winsize { ws_row: 50, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
    termios::tcsetwinsize(&theirs, size)?;
    Ok((ours, theirs, path.to_string_lossy().into_owned()))
}

impl Input {
    /// Waits for as long as the program does not read.
    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let line_mode =
            self.is_terminal && termios::tcgetattr(&self.end)?.local_modes.contains(LocalModes::ICANON);
        if line_mode { self.write_all(&as_keys(bytes)).await } else { self.write_all(bytes).await }
    }

    pub async fn close(self) -> io::Result<()> {
        // On a terminal each key ends one read only, and a program may read again.
        if self.is_terminal { self.write_all(&[END_OF_FILE; 512]).await } else { Ok(()) }
    }

    async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let write = |end: &OwnedFd| Ok(rustix::io::write(end, bytes)?);
            bytes = &bytes[self.end.async_io(Interest::WRITABLE, write).await?..];
        }
        Ok(())
    }
}

/// The keys that make a terminal in line mode deliver exactly `bytes`. Control bytes are quoted.
/// The end-of-file key hands over an unfinished line, which also keeps lines under the kernel's limit.
fn as_keys(bytes: &[u8]) -> Vec<u8> {
    let mut keys = Vec::with_capacity(bytes.len() + 8);
    for piece in bytes.split_inclusive(|byte| *byte == b'\n').flat_map(|line| line.chunks(250)) {
        for byte in piece {
            if byte.is_ascii_control() && *byte != b'\n' {
                keys.push(LITERAL_NEXT);
            }
            keys.push(*byte);
        }
        if !piece.ends_with(b"\n") {
            keys.push(END_OF_FILE);
        }
    }
    keys
}
