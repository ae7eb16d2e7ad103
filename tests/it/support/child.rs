//! Child processes that run a function of this binary, and talk to their test in lines.

use std::fmt::{Debug, Display};
use std::io::{BufRead, BufReader, Write};
use std::process::{self, ChildStdin, Command, ExitStatus, Stdio};
use std::str::FromStr;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, io, mem, thread};

use super::{Argument, BRIEFLY, PATIENCE, Topic, platform, setting, wait_for, wait_until};

/// Holds what a child is to run, as words between separators.
const JOB: &str = "TERCET_TEST_JOB";
const SEPARATOR: &str = "\u{1f}";
/// A child says this first. What comes before is the test framework's.
const GREETING: &str = "child started";

type Words<'a> = &'a mut dyn Iterator<Item = String>;

/// Code moves with each start, but as a whole, so a function is named by its distance from another.
fn anchor() -> *const () {
    enter as *const ()
}

fn write_function(function: *const (), words: &mut Vec<String>) {
    function.addr().wrapping_sub(anchor().addr()).write(words);
}

fn read_function(words: Words) -> *const () {
    anchor().wrapping_byte_add(usize::read(words))
}

impl<T> Argument for fn(T) -> T {
    fn write(&self, words: &mut Vec<String>) {
        write_function(*self as *const (), words);
    }

    fn read(words: &mut dyn Iterator<Item = String>) -> Self {
        // SAFETY: `write` wrote a function of this type, in the same binary.
        unsafe { mem::transmute::<*const (), Self>(read_function(words)) }
    }
}

fn call<A: Argument>(words: Words) {
    // SAFETY: `Program::new` wrote a function of this type, in the same binary.
    let body = unsafe { mem::transmute::<*const (), fn(&Topic, A)>(read_function(words)) };
    let (topic, argument) = Argument::read(words);
    body(&topic, argument);
}

#[test]
#[ignore = "not a test: child processes start here"]
fn enter() {
    let Ok(job) = env::var(JOB) else { return };
    let words = &mut job.split(SEPARATOR).map(str::to_owned);
    // SAFETY: `Program::new` wrote an instance of `call` first, in the same binary.
    let call = unsafe { mem::transmute::<*const (), fn(Words)>(read_function(words)) };
    say(format_args!("\n{GREETING}"));
    call(words);
    process::exit(0);
}

/// In a child: sends its test a line.
pub fn say(line: impl Display) {
    io::stdout().write_all(format!("{line}\n").as_bytes()).expect("the test has ended");
}

/// In a child: waits for the next line from its test.
pub fn listen() -> String {
    io::stdin().lines().next().expect("the test has ended").unwrap()
}

/// In a child: waits for this line from its test.
#[track_caller]
pub fn hear(line: &str) {
    assert_eq!(listen(), line);
}

/// Does nothing more, and keeps all that the thread has, until the process ends.
pub fn linger() -> ! {
    loop {
        thread::park();
    }
}

/// A child that is not started yet. [`Topic::spawn`] is the short way.
pub struct Program {
    /// For changes to its environment, its user and the like.
    pub command: Command,
    greets: bool,
}

impl Program {
    /// Runs `body`, a function or a closure that captures nothing. The child fails if that panics.
    pub fn new<A: Argument>(topic: &Topic, argument: A, body: fn(&Topic, A)) -> Self {
        Self::wrapped(&[], topic, argument, body)
    }

    /// Like `new`, but started by the command `wrapper`, which gets the child's as further arguments.
    pub fn wrapped<A: Argument>(wrapper: &[&str], topic: &Topic, argument: A, body: fn(&Topic, A)) -> Self {
        let mut job = Vec::new();
        write_function(call::<A> as *const (), &mut job);
        write_function(body as *const (), &mut job);
        (topic.clone(), argument).write(&mut job);

        let runner: String = setting("TERCET_TEST_RUNNER").unwrap_or_default();
        let binary = env::current_exe().unwrap();
        let mut words = wrapper.iter().copied().chain(runner.split_whitespace()).chain(binary.to_str());
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(["support::child::enter", "--exact", "--ignored", "--nocapture", "--test-threads=1"]);
        command.env(JOB, job.join(SEPARATOR));
        Self { command, greets: true }
    }

    /// Runs another program.
    pub fn external(command: Command) -> Self {
        Self { command, greets: false }
    }

    pub fn spawn(self) -> Child {
        let Self { mut command, greets } = self;
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = platform::spawn(command).expect("cannot start a child process");
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = output.lines().map_while(Result::ok);
            if greets {
                lines.find(|line| line == GREETING);
            }
            lines.try_for_each(|line| sender.send(line))
        });
        Child { input: process.stdin.take().unwrap(), process, lines }
    }
}

/// A running child. It is killed when this is dropped, and when the test's process dies.
pub struct Child {
    process: process::Child,
    /// Apart from the process, which would close it on a wait.
    input: ChildStdin,
    lines: Receiver<String>,
}

impl Child {
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Sends a line, for [`hear`] or [`listen`].
    #[track_caller]
    pub fn tell(&mut self, line: impl Display) {
        self.input.write_all(format!("{line}\n").as_bytes()).expect("the child has ended");
    }

    /// The next line that it said, or whether it was silent or has ended.
    pub fn line_within(&mut self, timeout: Duration) -> Result<String, RecvTimeoutError> {
        self.lines.recv_timeout(timeout)
    }

    /// Waits for the next line.
    #[track_caller]
    pub fn line(&mut self) -> String {
        match self.line_within(PATIENCE) {
            Ok(line) => line,
            Err(RecvTimeoutError::Timeout) => panic!("child {} says nothing", self.pid()),
            Err(RecvTimeoutError::Disconnected) => panic!("child {} ended early: {}", self.pid(), self.wait()),
        }
    }

    /// Waits for the next line, which must be this one.
    #[track_caller]
    pub fn expect(&mut self, line: impl Display) {
        assert_eq!(self.line(), line.to_string(), "from child {}", self.pid());
    }

    /// Waits for the next line, and parses it.
    #[track_caller]
    pub fn parse<T: FromStr<Err: Debug>>(&mut self) -> T {
        let line = self.line();
        line.parse().expect(&line)
    }

    /// Stops all its threads, and returns once they have stopped.
    pub fn freeze(&self) {
        platform::freeze(self.pid());
    }

    pub fn thaw(&self) {
        platform::thaw(self.pid());
    }

    /// Kills it with no chance to clean up, and returns once it is gone.
    pub fn kill(&mut self) -> ExitStatus {
        // This fails only for a child that has ended.
        let _ = self.process.kill();
        self.process.wait().unwrap()
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().unwrap()
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("a child to end", || self.status())
    }

    /// Waits for it to end, which must be with success.
    #[track_caller]
    pub fn finish(mut self) {
        let status = self.wait();
        assert!(status.success(), "child {} failed: {status}", self.pid());
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Waits for a spell in which the child uses next to no processor time. One that spins has none.
#[track_caller]
pub fn wait_until_asleep(child: &Child) {
    wait_until("the child to sleep", || {
        let before = platform::cpu_time(child.pid());
        thread::sleep(10 * BRIEFLY);
        platform::cpu_time(child.pid()) - before < Duration::from_millis(1)
    });
}
