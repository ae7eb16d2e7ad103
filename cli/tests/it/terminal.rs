//! What the commands do on a terminal: a pseudo-terminal, read through an emulator.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, ioctl_tiocsctty, kill_process, setsid};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use tercet::{Publisher, Subscriber};

use crate::support::*;

struct Terminal {
    keyboard: File,
    output: Capture,
    emulator: vt100::Parser,
    emulated_len: usize,
}

impl Terminal {
    fn start(place: &Place, arguments: &[&str]) -> (Self, Process) {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(openpt(flags).unwrap());
        unlockpt(&keyboard).unwrap();
        let line: OwnedFd = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let output = Capture::new(keyboard.try_clone().unwrap());
        let mut terminal = Self { keyboard, output, emulator: vt100::Parser::default(), emulated_len: 0 };
        terminal.resize(24, 80);

        let mut command = place.command(arguments);
        command.env("TERM", "xterm").stdin(line.try_clone().unwrap()).stdout(line.try_clone().unwrap()).stderr(line);
        // SAFETY: the closure only makes system calls, and standard input is open.
        unsafe { command.pre_exec(|| Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?)) };
        (terminal, Process::start(command))
    }

    fn resize(&mut self, rows: u16, columns: u16) {
        self.emulator.set_size(rows, columns);
        tcsetwinsize(&self.keyboard, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    fn screen(&mut self) -> String {
        let output = self.output.so_far();
        self.emulator.process(&output[std::mem::replace(&mut self.emulated_len, output.len())..]);
        self.emulator.screen().rows(0, u16::MAX).collect::<Vec<_>>().join("\n")
    }

    /// Waits for a line that holds all of `parts`.
    #[track_caller]
    fn wait_for_line(&mut self, parts: &[&str]) {
        let is_wanted = |line: &str| parts.iter().all(|part| line.contains(part));
        wait_until(&format!("a line with {parts:?}"), || self.screen().lines().any(is_wanted));
    }

    fn assert_is_restored(&mut self) {
        self.output.finish();
        self.screen();
        assert!(!self.emulator.screen().alternate_screen() && !self.emulator.screen().hide_cursor());
        assert!(tcgetattr(&self.keyboard).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON));
    }
}

const TOP: [&str; 3] = ["top", "--interval", "0.05"];

#[test]
fn top_follows_peers_as_they_come_send_block_and_go() {
    let place = Place::new();
    let (mut terminal, top) = Terminal::start(&place, &TOP);
    terminal.wait_for_line(&["No topic is open."]);

    let subscriber = place.start(&["sub", "t", "--name", "sink"]);
    let pid = subscriber.pid().to_string();
    terminal.wait_for_line(&["sub sink", &pid, "alone"]);
    let mut publisher = place.start(&["pub", "t", "--name", "source"]);
    publisher.type_in(&b"x\n".repeat(4321));
    terminal.wait_for_line(&["pub source", " 0 B ", "4.32 k", "lossless"]);

    wait_for("a rate", || {
        publisher.type_in(b"x\n");
        let screen = terminal.screen();
        let rate = screen.lines().find(|line| line.contains("pub source"))?.split_whitespace().nth(3)?;
        rate.parse::<f64>().ok().filter(|rate| *rate > 0.0)
    });

    platform::freeze(subscriber.pid());
    let publisher = publisher.fed(b"x\n".repeat(1 << 20));
    terminal.wait_for_line(&["sub sink", &pid, "blocking"]);
    terminal.wait_for_line(&["pub source", "held back"]);
    platform::freeze(publisher.pid());
    terminal.wait_for_line(&["pub source", "no answer"]);

    drop((publisher, subscriber));
    terminal.wait_for_line(&["No topic is open."]);
    terminal.press("q");
    top.finish().bytes();
    terminal.assert_is_restored();
}

#[test]
fn top_scrolls_and_follows_the_size_of_its_window() {
    let place = Place::new();
    let open = |number| Subscriber::builder(&format!("topic-{number:02}")).dir(&place.dir).open().unwrap();
    let _subscribers: Vec<_> = (0..15).map(open).collect();
    let (mut terminal, top) = Terminal::start(&place, &TOP);
    terminal.wait_for_line(&["rows 1 to 20 of 30"]);
    terminal.press("\x1b[B");
    terminal.wait_for_line(&["rows 2 to 21 of 30"]);
    terminal.press("\x1b[6~");
    terminal.wait_for_line(&["topic-14"]);
    assert!(!terminal.screen().contains("topic-00"));
    terminal.resize(40, 100);
    terminal.wait_for_line(&["topic-00"]);
    terminal.press("\x03");
    top.finish().bytes();
    terminal.assert_is_restored();
}

#[test]
fn top_shows_escapes_as_text_and_restores_the_terminal_when_it_is_told_to_end() {
    let place = Place::new();
    let _publisher = Publisher::builder(HOSTILE).dir(&place.dir).name("\x07\x1b[2J and more").open().unwrap();
    let (mut terminal, top) = Terminal::start(&place, &TOP);
    terminal.wait_for_line(&[HOSTILE_SHOWN]);
    terminal.wait_for_line(&[r"pub \u{7}\u{1b}[…", "alone"]);
    kill_process(Pid::from_raw(top.pid() as i32).unwrap(), Signal::TERM).unwrap();
    assert!(!top.finish().status.success());
    terminal.assert_is_restored();
    assert_eq!(terminal.emulator.screen().audible_bell_count(), 0);
}

#[test]
fn a_terminal_is_told_what_pub_and_sub_wait_for_until_ctrl_c() {
    for (command, awaited) in [("pub", "1 subscriber"), ("sub", "a publisher")] {
        let place = Place::new();
        let (mut terminal, process) = Terminal::start(&place, &[command, HOSTILE]);
        terminal.resize(24, 500);
        terminal.wait_for_line(&[&format!("waiting for {awaited} on \"{HOSTILE_SHOWN}\" in {}", place.dir.display())]);
        terminal.press("\x03");
        assert!(is_interrupted(process.finish().status));
    }
}

#[test]
fn typed_lines_are_sent_until_ctrl_d() {
    let place = Place::new();
    let subscriber = place.start(&["sub", "t", "--once"]);
    let (mut terminal, publisher) = Terminal::start(&place, &["pub", "t"]);
    terminal.press("hello\r");
    subscriber.wait_for_output(b"hello\n");
    terminal.press("\x04");
    publisher.finish().bytes();
    subscriber.finish().bytes();
}

#[test]
fn bench_shows_progress_on_a_terminal_and_clears_it() {
    let place = Place::new();
    let (mut terminal, bench) = Terminal::start(&place, &["bench", "--seconds", "0.05", "--size", "64"]);
    terminal.resize(60, 120);
    bench.finish().bytes();
    assert_contains(&String::from_utf8_lossy(&terminal.output.finish()), &["░", "messages of 64 B"]);
    let screen = terminal.screen();
    assert!(screen.contains("median") && !screen.contains('░'), "{screen}");
}
