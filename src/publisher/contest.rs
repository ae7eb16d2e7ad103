//! Telling when to zero memory just ahead of its writer.
//!
//! That takes the lines over in bulk (see `bulk`). Between cores that share no cache it speeds a fast
//! stream up to fourfold. Between others it is only a second pass. So both ways are timed now and then.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};

/// A number on which only speed depends. So it is relaxed, and threads may lose updates.
#[derive(Debug, Default)]
pub struct Hint(AtomicU64);

impl Hint {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }

    pub fn replace(&self, value: u64) -> u64 {
        (self.get(), self.set(value)).0
    }
}

/// Finds out whether stretches of memory are filled faster if they are zeroed first.
///
/// A bout is some stretches in the champion's way, and then some in the other. The fastest stretch
/// decides, since a wait or an interrupt can only slow one. That flatters zeroing, which must therefore
/// win by a quarter. Bouts grow rarer while the champion wins.
#[derive(Debug)]
pub struct Contest {
    /// 1 for zeroing, and 0 for not.
    champion: Hint,
    stretches_left: Hint,
    pause: Hint,
    /// For each way, in bytes per microsecond.
    best: [Hint; 2],
}

impl Contest {
    const HALF_BOUT: u64 = 4;
    const LONGEST_PAUSE: u64 = 1024;
    /// Plain stores that are this fast, in bytes per microsecond, wait for no far cache.
    const UNBEATABLE: u64 = 24_000;

    pub fn new() -> Self {
        let (champion, pause, best) = Default::default();
        Self { champion, stretches_left: Hint(AtomicU64::new(2 * Self::HALF_BOUT - 1)), pause, best }
    }

    fn way(&self) -> u64 {
        let champion = self.champion.get();
        let is_challenged = champion == 1 || self.best[0].get() < Self::UNBEATABLE;
        champion ^ u64::from(is_challenged && self.stretches_left.get() < Self::HALF_BOUT)
    }

    pub fn is_zeroing(&self) -> bool {
        self.way() == 1
    }

    pub fn is_in_bout(&self) -> bool {
        self.stretches_left.get() < 2 * Self::HALF_BOUT
    }

    /// Ends a stretch that was filled in the way of `is_zeroing`.
    pub fn note(&self, bytes: u64, ns: u64) {
        let left = self.stretches_left.get();
        // The first of each half may lie in memory that was prepared in the other way.
        if self.is_in_bout() && left % Self::HALF_BOUT < Self::HALF_BOUT - 1 {
            let best = &self.best[self.way() as usize];
            best.set(best.get().max(bytes.saturating_mul(1000) / ns.max(1)));
        }
        self.stretches_left.set(left.checked_sub(1).unwrap_or_else(|| {
            let winner = u64::from(self.best[1].replace(0) > self.best[0].replace(0) / 4 * 5);
            let has_held = self.champion.replace(winner) == winner;
            self.pause.set(if has_held { (4 * self.pause.get() + 16).min(Self::LONGEST_PAUSE) } else { 0 });
            self.pause.get() + 2 * Self::HALF_BOUT - 1
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_contest_keeps_to_the_faster_way_and_follows_a_change() {
        let contest = Contest::new();
        for zeroing_is_faster in [true, false, true] {
            let is_faster = |stretch: &u32| {
                let is_faster = contest.is_zeroing() == zeroing_is_faster;
                let interruption = if stretch.is_multiple_of(3) { 100_000 } else { 0 };
                contest.note(65_536, interruption + if is_faster { 4_000 } else { 6_000 });
                is_faster
            };
            assert!((0..100_000).filter(is_faster).count() > 98_000);
        }
    }

    #[test]
    fn plain_stores_that_wait_for_nothing_are_never_challenged() {
        let contest = Contest::new();
        for _ in 0..10_000 {
            assert!(!contest.is_zeroing());
            contest.note(65_536, 1_000);
        }
    }
}
