//! Processes on Linux, through signals and `/proc`.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions};

/// Starts a process that dies with this one, even while it is frozen, and leaves no core file.
pub fn spawn(mut command: Command) -> io::Result<Child> {
    type Request = (Command, Sender<io::Result<Child>>);
    /// The kernel ties a child to the thread that started it, so that is one which never ends.
    static SPAWNER: LazyLock<Sender<Request>> = LazyLock::new(|| {
        let (spawner, requests) = mpsc::channel::<Request>();
        thread::spawn(move || requests.into_iter().try_for_each(|(mut command, reply)| reply.send(command.spawn())));
        spawner
    });
    let prepare = || {
        process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        // A process group with a frozen member gets SIGHUP when the shell that started it exits.
        if process::getpgrp() != process::getpid() {
            process::setpgid(None, None)?;
        }
        Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
    };
    // SAFETY: `prepare` only makes system calls.
    unsafe { command.pre_exec(prepare) };
    let (reply, child) = mpsc::channel();
    SPAWNER.send((command, reply)).unwrap();
    child.recv().unwrap()
}

fn as_pid(pid: u32) -> Pid {
    Pid::from_raw(pid as i32).unwrap()
}

/// Stops a child, and returns once all its threads have stopped, or it has ended.
pub fn freeze(pid: u32) {
    process::kill_process(as_pid(pid), Signal::STOP).unwrap();
    let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    rustix::io::retry_on_intr(|| process::waitid(WaitId::Pid(as_pid(pid)), options)).unwrap();
}

pub fn thaw(pid: u32) {
    process::kill_process(as_pid(pid), Signal::CONT).unwrap();
}

/// The processor time that all its threads have used.
pub fn cpu_time(pid: u32) -> Duration {
    let (mut clock, mut time) = (0, libc::timespec::default());
    // SAFETY: both calls write only to the variables that they are given.
    unsafe {
        assert_eq!(libc::clock_getcpuclockid(pid as i32, &mut clock), 0);
        assert_eq!(libc::clock_gettime(clock, &mut time), 0);
    }
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// How many descriptors, or handles, it has open.
pub fn descriptor_count(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

fn resident(pid: u32, field: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    value.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

/// The bytes of its own memory that it has touched.
pub fn private_memory(pid: u32) -> usize {
    resident(pid, "RssAnon:")
}

/// The ranges of shared memory in its address space: the bytes of each, and those it has touched.
fn shared_ranges(pid: u32) -> Vec<(usize, usize)> {
    let smaps = fs::read_to_string(format!("/proc/{pid}/smaps")).unwrap();
    let bytes = |range: &str, field| range.split_whitespace().skip_while(|word| *word != field).nth(1)?.parse().ok();
    let ranges = smaps.split("/memfd:").skip(1);
    ranges.map(|range| (bytes(range, "Size:"), bytes(range, "Rss:"))).map(kibibytes).collect()
}

fn kibibytes((size, touched): (Option<usize>, Option<usize>)) -> (usize, usize) {
    (size.unwrap() << 10, touched.unwrap() << 10)
}

/// The bytes of shared memory that it has mapped and touched.
pub fn shared_memory(pid: u32) -> usize {
    shared_ranges(pid).iter().map(|(_, touched)| touched).sum()
}

/// The bytes of shared memory that it has mapped, touched or not.
pub fn shared_mapped(pid: u32) -> usize {
    shared_ranges(pid).iter().map(|(size, _)| size).sum()
}
