//! Keeping a reader off the cache lines that its writer is filling.
//!
//! A reader that follows right behind a fast writer takes each line away from it several times,
//! and both crawl. One that rests whenever it has caught up reads whole lines in bulk. That delay
//! must befall neither lone messages nor a stream that the reader could follow closely, so a rest
//! starts short, grows only while a flood fills it, and is tried ever more rarely while none does.

use std::time::Duration;

#[derive(Debug, Default)]
pub struct Pace {
    /// Messages and bytes read when the reader last caught up.
    mark: (u64, u64),
    /// The rest that was taken then, or zero.
    rest_ns: u64,
    /// Counted in bursts.
    skips: Skips,
}

impl Pace {
    const FIRST_REST_NS: u64 = 2_000;
    const LONGEST_REST_NS: u64 = 32_000;
    /// A flood is a message in this time, or a byte in each nanosecond.
    const FLOOD_GAP_NS: u64 = 64;

    /// To be called when the reader has caught up, with all that it has read. Gives its rest.
    #[inline]
    pub fn caught_up(&mut self, messages: u64, bytes: u64) -> Option<Duration> {
        let (messages_before, bytes_before) = std::mem::replace(&mut self.mark, (messages, bytes));
        let (burst, bytes) = (messages.wrapping_sub(messages_before), bytes.wrapping_sub(bytes_before));
        if self.rest_ns > 0 {
            let was_flooded = burst >= self.rest_ns / Self::FLOOD_GAP_NS || burst > 1 && bytes >= self.rest_ns;
            self.rest_ns = if was_flooded { (2 * self.rest_ns).min(Self::LONGEST_REST_NS) } else { 0 };
            if was_flooded { self.skips = Skips::default() } else { self.skips.fail() }
        } else if burst > 1 || bytes >= 2 * Self::FIRST_REST_NS {
            // Long enough for a flood to bring a second message, however large they are.
            let first = (bytes / burst.max(1) / 2).clamp(Self::FIRST_REST_NS, Self::LONGEST_REST_NS);
            self.rest_ns = if self.skips.is_try_due() { first } else { 0 };
        }
        (self.rest_ns > 0).then(|| Duration::from_nanos(self.rest_ns))
    }
}

/// Chances to let pass before the next try. Each failure in a row doubles them.
#[derive(Debug, Default)]
pub(super) struct Skips {
    left: u32,
    last: u32,
}

impl Skips {
    const MOST: u32 = 1024;

    pub fn fail(&mut self) {
        self.last = (2 * self.last + 1).min(Self::MOST);
        self.left = self.last;
    }

    /// Uses up a chance.
    pub fn is_try_due(&mut self) -> bool {
        let is_due = self.left == 0;
        self.left = self.left.saturating_sub(1);
        is_due
    }
}
