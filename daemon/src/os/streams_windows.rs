//! A program's standard streams on Windows: pipes, read and written on threads of their own.
//! stdout and stderr share one stream, which keeps their order.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::process::Stdio;
use std::sync::Arc;

pub struct Streams {
    stdin: PipeReader,
    stdout: PipeWriter,
}

pub type Sink = Box<dyn FnMut(&[u8]) + Send>;

/// Our end of the program's stdin.
pub struct Input(Arc<PipeWriter>);

impl Streams {
    pub fn open(_terminal: bool, mut sink: Sink) -> io::Result<(Self, Input)> {
        let ((mut output, stdout), (stdin, input)) = (io::pipe()?, io::pipe()?);
        // It ends when the program's ends and ours are closed.
        std::thread::Builder::new().spawn(move || {
            let mut chunk = vec![0; 64 << 10];
            while let Ok(read @ 1..) = output.read(&mut chunk) {
                sink(&chunk[..read]);
            }
        })?;
        Ok((Self { stdin, stdout }, Input(Arc::new(input))))
    }

    pub fn terminal(&self) -> Option<&str> {
        None
    }

    pub fn for_child(&self) -> io::Result<[Stdio; 3]> {
        Ok([self.stdin.try_clone()?.into(), self.stdout.try_clone()?.into(), self.stdout.try_clone()?.into()])
    }

    /// The reading thread is always at work, so there is nothing to do.
    pub fn drain(&self) -> bool {
        true
    }

    pub async fn pump(&self) {
        std::future::pending().await
    }

    /// The reading thread serves a detached program for as long as the daemon lives.
    pub fn abandon(&self) -> io::Result<()> {
        Ok(())
    }
}

impl Input {
    /// Waits for as long as the program does not read.
    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (pipe, bytes) = (self.0.clone(), bytes.to_vec());
        tokio::task::spawn_blocking(move || (&*pipe).write_all(&bytes)).await?
    }

    pub async fn close(self) -> io::Result<()> {
        Ok(())
    }
}
