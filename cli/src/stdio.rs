//! The standard streams: payloads byte for byte, reports, and notices.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::Context;
use tercet::monitor::printable;

use crate::{interrupt, os};

const CANNOT_READ: &str = "cannot read standard input";
pub const CANNOT_WRITE: &str = "cannot write to standard output";

/// Room for a few chunks, so that the program at a pipe's other end runs while we do.
const PIPE_LEN: usize = 512 << 10;

/// Standard input, unbuffered. Ctrl-C ends a read.
pub struct Input(File);

impl Input {
    pub fn open() -> anyhow::Result<Self> {
        let file = os::unbuffered(io::stdin()).context(CANNOT_READ)?;
        os::widen_pipe(&file, PIPE_LEN);
        Ok(Self(file))
    }

    /// Whether a read is known to give bytes at once.
    pub fn has_bytes(&self) -> bool {
        os::has_bytes(&self.0)
    }

    /// Gives what is there as soon as there is something, and 0 at the end.
    pub fn read(&self, buffer: &mut [u8]) -> anyhow::Result<usize> {
        let len = retry(|| io::Read::read(&mut &self.0, buffer), || os::wait_readable(&self.0));
        interrupt::check()?;
        len.context(CANNOT_READ)
    }
}

/// Standard output, unbuffered. After Ctrl-C it still takes what it can without waiting.
pub struct Output(File);

impl Output {
    pub fn open() -> anyhow::Result<Self> {
        let file = os::unbuffered(io::stdout()).context(CANNOT_WRITE)?;
        os::widen_pipe(&file, PIPE_LEN);
        Ok(Self(file))
    }

    /// Fails as a write would if the reader has gone.
    pub fn check_reader(&self) -> io::Result<()> {
        if os::has_lost_reader(&self.0) { Err(ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = retry(|| (&self.0).write(bytes), || os::wait_writable(&self.0))?;
        if len < bytes.len() {
            interrupt::check()?;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Repeats a call that a signal broke into, unless that was Ctrl-C. `wait` is for a stream that
/// another program has made non-blocking.
fn retry<T>(mut call: impl FnMut() -> io::Result<T>, wait: impl Fn() -> io::Result<()>) -> io::Result<T> {
    loop {
        let error = match call() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => wait().err(),
            Err(error) => Some(error),
            done => return done,
        };
        interrupt::check()?;
        error.filter(|error| error.kind() != ErrorKind::Interrupted).map_or(Ok(()), Err)?;
    }
}

/// Writes a line of a report. Its colours are dropped unless a terminal wants them.
pub fn print(line: impl Display) -> anyhow::Result<()> {
    writeln!(anstream::stdout(), "{line}").context(CANNOT_WRITE)
}

/// Writes a line to standard error, in one piece and as plain text.
pub fn notice(message: impl Display) {
    _ = io::stderr().write_all(format!("tercet: {}\n", printable(&message.to_string())).as_bytes());
}

/// Tells a terminal, once, what has kept us waiting for a second.
pub struct WaitingHint {
    due: Option<Instant>,
}

impl WaitingHint {
    pub fn new() -> Self {
        Self { due: io::stderr().is_terminal().then(|| Instant::now() + Duration::from_secs(1)) }
    }

    pub fn cancel(&mut self) {
        self.due = None;
    }

    pub fn give_if_due(&mut self, awaited: impl Display, topic: &str) {
        if self.due.take_if(|due| *due <= Instant::now()).is_some() {
            notice(format_args!("waiting for {awaited} on \"{topic}\" in {}", tercet::default_dir().display()));
        }
    }
}
