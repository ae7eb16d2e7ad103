//! Keeping a reader some megabytes behind a flood that is bound by the caches.
//!
//! The last megabyte that was written is still in the writer's own cache, and a reader that fetches it
//! from there slows the writer by a third. Older lines come from the cache that the cores share.
//! Only a long flood is trailed, and ever more rarely if its writer stops while the reader waits.

use std::time::{Duration, Instant};

use super::pace::Skips;

#[derive(Debug, Default)]
pub struct Trail {
    lap_began_at: Option<Instant>,
    lap_len: usize,
    is_on: bool,
    /// Counted in laps.
    skips: Skips,
}

impl Trail {
    /// How much should be committed from the start of what is read next.
    pub const LEAD: usize = 1536 << 10;
    /// The bytes that are timed together.
    const LAP_LEN: usize = 8 << 20;
    const FLOOD_BYTES_PER_NS: usize = 32;
    const LONGEST_WAIT: Duration = Duration::from_micros(64);

    /// To be called before `len` bytes are read. In a flood, spins until the writer `is_ahead`.
    pub fn keep_behind(&mut self, len: usize, is_ahead: impl Fn() -> bool) {
        self.lap_len = self.lap_len.saturating_add(len);
        if self.lap_len >= Self::LAP_LEN {
            self.end_lap(Instant::now());
        }
        if !self.is_on || is_ahead() {
            return;
        }
        // A lap that falls behind a flood's rate ends the trailing too, or a trickle would be kept waiting.
        let now = Instant::now();
        let end = self.lap_due_at().map_or(now, |due| due.min(now)) + Self::LONGEST_WAIT;
        while !is_ahead() {
            if Instant::now() >= end {
                self.is_on = false;
                return self.skips.fail();
            }
            std::hint::spin_loop();
        }
    }

    /// When a flood would have brought this lap's bytes so far.
    fn lap_due_at(&self) -> Option<Instant> {
        self.lap_began_at?.checked_add(Duration::from_nanos((self.lap_len / Self::FLOOD_BYTES_PER_NS) as u64))
    }

    fn end_lap(&mut self, now: Instant) {
        let is_flood = self.lap_due_at().is_some_and(|due| now < due);
        (self.lap_began_at, self.lap_len) = (Some(now), 0);
        if self.is_on {
            self.skips = Skips::default();
        }
        self.is_on = is_flood && self.skips.is_try_due();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Whether the writer was looked at. No machine is so slow that this lap is no flood.
    fn trails_a_lap(trail: &mut Trail, is_writer_ahead: bool) -> bool {
        let has_looked = Cell::new(false);
        trail.keep_behind(usize::MAX, || {
            has_looked.set(true);
            is_writer_ahead
        });
        has_looked.get()
    }

    #[test]
    fn a_flood_is_trailed_from_its_second_lap_until_it_slows() {
        let mut trail = Trail::default();
        assert_eq!([(); 3].map(|()| trails_a_lap(&mut trail, true)), [false, true, true]);
        std::thread::sleep(Duration::from_millis(1));
        trail.keep_behind(Trail::LAP_LEN, || unreachable!("that was at most 8 GB/s"));
    }

    #[test]
    fn a_message_after_a_flood_is_not_kept_waiting() {
        let (mut trail, looks) = (Trail::default(), Cell::new(0));
        assert_eq!([(); 2].map(|()| trails_a_lap(&mut trail, true)), [false, true]);
        std::thread::sleep(Duration::from_millis(1));
        trail.keep_behind(200 << 10, || {
            looks.set(looks.get() + 1);
            false
        });
        assert!(looks.get() <= 2, "it spun for {looks:?} looks");
    }

    #[test]
    fn a_writer_that_never_gets_ahead_is_waited_for_ever_more_rarely() {
        let mut trail = Trail::default();
        let waits: Vec<_> = (0..100).filter(|_| trails_a_lap(&mut trail, false)).collect();
        assert_eq!(waits, [1, 3, 7, 15, 31, 63]);
    }
}
