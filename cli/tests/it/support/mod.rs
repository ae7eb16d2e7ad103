//! A directory for each test, and processes that end with it.

mod control;
#[path = "../../../../tests/it/support/patience.rs"]
mod patience;
#[allow(unused, reason = "the library's tests use more of it")]
#[path = "../../../../tests/it/support/platform/mod.rs"]
pub mod platform;

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use control::{is_broken_pipe, is_interrupted};
pub use patience::{PATIENCE, wait_for, wait_for_event, wait_until};
use tempfile::TempDir;
use tercet::monitor::{Monitor, TopicStatus};
use tercet::{Departure, Event, Events, LinkCounters, Publisher, PublisherBuilder, Subscriber, SubscriberBuilder};

/// A name that would clear a terminal, ring it and retitle it.
pub const HOSTILE: &str = "x\x1b[2J\x07\u{9b}0m\x1b]0;y\n";
pub const HOSTILE_SHOWN: &str = r"x\u{1b}[2J\u{7}\u{9b}0m\u{1b}]0;y\n";

pub fn random_bytes(len: usize) -> Vec<u8> {
    let (seed, mut bytes) = (fastrand::u64(..), vec![0; len]);
    println!("seed {seed}");
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub fn receive(subscriber: &mut Subscriber) -> Vec<u8> {
    subscriber.recv_timeout(PATIENCE).unwrap().to_vec()
}

/// How the next peer leaves.
pub fn departure(events: &Events) -> Departure {
    let Event::Left(_, departure) = wait_for_event(events, |event| matches!(event, Event::Left(..))) else {
        unreachable!()
    };
    departure
}

/// Takes all messages up to the end of the publisher, and tells how that one left.
pub fn drain(subscriber: &mut Subscriber) -> (Vec<Vec<u8>>, Departure) {
    let mut messages = Vec::new();
    wait_until("the publisher's end", || {
        subscriber.poll(usize::MAX, |message| messages.push(message.to_vec())).unwrap();
        subscriber.departures() > 0
    });
    (messages, departure(&subscriber.events()))
}

/// Where one test's peers meet. Unless it says otherwise, they do so on the topic `t`.
pub struct Place {
    pub scratch: TempDir,
    pub dir: PathBuf,
}

impl Place {
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        Self { dir: scratch.path().join("topics"), scratch }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tercet"));
        command.args(arguments).env("TERCET_DIR", &self.dir).current_dir(self.scratch.path());
        command.env_remove("CLICOLOR_FORCE").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        control::allow_interrupt(&mut command);
        command
    }

    /// Starts the program, and gathers what it writes.
    pub fn start(&self, arguments: &[&str]) -> Process {
        Process::start(self.command(arguments))
    }

    /// Runs the program with no input.
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.start(arguments).finish()
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        std::fs::write(self.scratch.path().join(name), bytes).unwrap();
    }

    pub fn publisher(&self) -> PublisherBuilder {
        Publisher::builder("t").dir(&self.dir)
    }

    /// Settings for a subscriber, which does not take a busy machine for a frozen publisher.
    pub fn subscriber(&self) -> SubscriberBuilder {
        Subscriber::builder("t").dir(&self.dir).attach_timeout(PATIENCE)
    }

    #[track_caller]
    pub fn wait_for_peers(&self, publishers: usize, subscribers: usize) {
        let is_complete =
            |status: &TopicStatus| (status.publishers.len(), status.subscribers.len()) == (publishers, subscribers);
        wait_for("the peers", || Monitor::new(&self.dir).status("t").ok().filter(is_complete));
    }

    /// Waits until the first publisher has a link of this kind.
    #[track_caller]
    pub fn wait_for_link(&self, is_wanted: impl Fn(&LinkCounters) -> bool) {
        wait_for("a link", || {
            let publisher = Monitor::new(&self.dir).status("t").ok()?.publishers.into_iter().next()?;
            publisher.counters?.subscribers.into_iter().find(&is_wanted)
        });
    }

    /// Waits until a subscriber has held the first publisher back for some time.
    #[track_caller]
    pub fn wait_for_blockage(&self) {
        self.wait_for_link(|link| link.blocking_for > Some(Duration::from_millis(500)));
    }
}

/// What a thread has read from a stream so far.
#[derive(Default)]
pub struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Capture {
    pub fn new(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let (shared, mut chunk) = (bytes.clone(), vec![0; 1 << 16]);
        let reader = thread::spawn(move || {
            while let Ok(len @ 1..) = stream.read(&mut chunk) {
                shared.lock().unwrap().extend(&chunk[..len]);
            }
        });
        Self { bytes, reader: Some(reader) }
    }

    pub fn so_far(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.reader.take().into_iter().for_each(|reader| reader.join().unwrap());
        self.so_far()
    }
}

pub struct Process {
    child: Child,
    pub stdout: Capture,
    stderr: Capture,
}

impl Process {
    pub fn start(command: Command) -> Self {
        let mut child = platform::spawn(command).unwrap();
        let (stdout, stderr) = (child.stdout.take().map(Capture::new), child.stderr.take().map(Capture::new));
        Self { child, stdout: stdout.unwrap_or_default(), stderr: stderr.unwrap_or_default() }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Writes a little to its input.
    pub fn type_in(&mut self, bytes: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// Writes all its input from another thread, as far as it is read.
    pub fn fed(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        let (mut stdin, bytes) = (self.child.stdin.take().unwrap(), bytes.into());
        thread::spawn(move || stdin.write_all(&bytes));
        self
    }

    #[track_caller]
    pub fn wait_for_output(&self, expected: &[u8]) {
        wait_until("the output", || self.stdout.so_far() == expected);
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    /// Presses Ctrl-C, and waits for the end with the input still open.
    #[track_caller]
    pub fn interrupt(self) -> Outcome {
        control::interrupt(&self.child);
        self.wait()
    }

    /// Ends its input, and waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        self.child.stdin = None;
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let status = wait_for("the process to end", || self.child.try_wait().unwrap());
        Outcome { status, stdout: self.stdout.finish(), stderr: String::from_utf8(self.stderr.finish()).unwrap() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[must_use]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    /// The output of a run that went well and had nothing to remark.
    #[track_caller]
    pub fn bytes(self) -> Vec<u8> {
        let (status, stderr) = (self.status, &self.stderr);
        let tail = String::from_utf8_lossy(&self.stdout[self.stdout.len().saturating_sub(3000)..]);
        assert!(status.success() && stderr.is_empty(), "{status}: {stderr}\n{tail}");
        self.stdout
    }

    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_slice(&self.bytes()).unwrap()
    }

    #[track_caller]
    pub fn assert_fails(&self, code: i32, words: &[&str]) {
        assert_eq!(self.status.code(), Some(code), "{}", self.stderr);
        assert_contains(&self.stderr, words);
    }
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// The words of the first line that holds `part`.
#[track_caller]
pub fn row<'a>(text: &'a str, part: &str) -> Vec<&'a str> {
    assert_contains(text, &[part]);
    text.lines().find(|line| line.contains(part)).unwrap().split_whitespace().collect()
}
