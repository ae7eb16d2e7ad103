//! Making this process's own system calls fail, by a seccomp filter.
//!
//! The filter holds for the thread that installs it and for those that it starts, such as the
//! conductor. It passes the chosen calls to an older thread, which lets each go on or fails it.

use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{mem, thread};

use libc::*;

/// Which system calls are meant.
#[derive(Clone, Copy)]
pub struct Call {
    numbers: &'static [c_long],
    argument: Option<(usize, c_int)>,
}

impl Call {
    pub const fn any(numbers: &'static [c_long]) -> Self {
        Self { numbers, argument: None }
    }

    /// Only those whose argument at `index` has this value.
    pub const fn with(self, index: usize, value: c_int) -> Self {
        Self { argument: Some((index, value)), ..self }
    }

    pub fn removes_files(self) -> bool {
        self.numbers.contains(&SYS_unlinkat)
    }

    /// Installs a filter that gives `verdict` for these calls. The result is that of `seccomp`.
    fn filter(self, verdict: u32, flags: c_ulong) -> c_long {
        let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
        let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
        let allow = step(BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
        let allow_unless_any = |values: &[c_long]| -> Vec<_> {
            let jumps = values.iter().zip((1..=values.len() as u8).rev());
            jumps.map(|(&value, to)| step(BPF_JMP | BPF_JEQ, value as u32, to, 0)).chain([allow]).collect()
        };
        let mut steps = vec![load(mem::offset_of!(seccomp_data, nr))];
        steps.extend(allow_unless_any(self.numbers));
        if let Some((index, value)) = self.argument {
            steps.push(load(mem::offset_of!(seccomp_data, args) + 8 * index));
            steps.extend(allow_unless_any(&[value.into()]));
        }
        steps.push(step(BPF_RET, verdict, 0, 0));
        rustix::thread::set_no_new_privs(true).unwrap();
        let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        // SAFETY: the program and its steps outlive the call, which copies them.
        unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) }
    }
}

/// Does nothing where there is no seccomp.
pub fn refuse_for_good(call: Call, error: c_int) {
    call.filter(SECCOMP_RET_ERRNO | error as u32, 0);
}

#[derive(Default)]
struct Plan {
    /// Zero for none.
    error: c_int,
    calls_to_spare: u64,
    duration: Duration,
    first_failure: Option<Instant>,
    failures: u64,
}

impl Plan {
    fn judge(&mut self) -> c_int {
        let is_over = self.first_failure.is_some_and(|first| first.elapsed() >= self.duration);
        if self.error == 0 || is_over || self.calls_to_spare > 0 {
            self.calls_to_spare = self.calls_to_spare.saturating_sub(1);
            return 0;
        }
        self.first_failure.get_or_insert_with(Instant::now);
        self.failures += 1;
        self.error
    }
}

#[derive(Default)]
pub struct Saboteur(Mutex<Plan>);

impl Saboteur {
    /// There is none where there is no seccomp.
    pub fn install(call: Call) -> Option<&'static Self> {
        let saboteur: &Self = Box::leak(Box::default());
        // The hand-over waits for the thread, whose start may need a lock that a filtered call holds.
        let (hand_over, listener) = mpsc::sync_channel(0);
        thread::spawn(move || listener.recv().map(|listener| saboteur.serve(listener)));
        let listener = call.filter(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER) as c_int;
        (listener >= 0).then(|| {
            hand_over.send(listener).unwrap();
            saboteur
        })
    }

    /// It must not allocate, since a thread that waits for it may be inside the allocator.
    fn serve(&self, listener: c_int) {
        loop {
            // SAFETY: all zeros are a valid request, and each `ioctl` gets the type that it names.
            unsafe {
                let mut request: seccomp_notif = mem::zeroed();
                if ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &mut request) == 0 {
                    let error = self.0.lock().unwrap().judge();
                    let flags = if error == 0 { SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
                    let mut response = seccomp_notif_resp { id: request.id, val: 0, error: -error, flags };
                    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &mut response);
                }
            }
        }
    }

    /// Spares so many calls, and then fails the next and all within `duration` of it.
    pub fn plan(&self, calls_to_spare: u64, error: c_int, duration: Duration) {
        *self.0.lock().unwrap() = Plan { error, calls_to_spare, duration, ..Plan::default() };
    }

    pub fn failures(&self) -> u64 {
        self.0.lock().unwrap().failures
    }

    /// Ends the plan, and gives the count of calls that failed.
    pub fn rest(&self) -> u64 {
        mem::take(&mut *self.0.lock().unwrap()).failures
    }
}
