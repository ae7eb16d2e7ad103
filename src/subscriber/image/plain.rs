//! An image's hot path, and how long its turn is.

use super::Image;
use crate::hint::unlikely;
use crate::subscriber::Message;
use crate::subscriber::message::Parcel;

impl Image {
    /// How much one publisher may deliver before the others get a turn.
    const QUANTUM: usize = 16 << 10;
    /// A publisher that is alone may deliver 16 frames like its next, up to this much. News waits meanwhile.
    const LONE_QUANTUM: usize = 128 << 10;

    /// Opens the hot path, if it can. That serves plain messages that need no further thought.
    pub fn allow_plain(&mut self, is_alone: bool) {
        if self.has_predecessor || self.assembly.is_under_way() {
            return self.shut_plain();
        }
        let most = if is_alone { Self::LONE_QUANTUM } else { Self::QUANTUM };
        self.reader.allow(self.reader.next_len().saturating_mul(16).clamp(Self::QUANTUM, most));
    }

    pub fn shut_plain(&mut self) {
        self.reader.allow(0);
    }

    #[inline(always)]
    pub fn has_plain(&self) -> bool {
        self.reader.peek_plain().is_some()
    }

    #[inline(always)]
    pub fn is_plain_allowed(&self) -> bool {
        self.reader.allowance() > 0
    }

    #[inline(always)]
    pub fn is_late_in_its_turn(&self) -> bool {
        (1..Self::QUANTUM / 2).contains(&self.reader.allowance())
    }

    /// Whether the next frame is committed, whatever it is.
    #[inline(always)]
    pub fn has_committed(&self) -> bool {
        self.reader.has_committed()
    }

    /// Spins for about a microsecond, or until the next frame is committed. Returns whether it is.
    #[inline(always)]
    pub fn glance(&self) -> bool {
        const LOOKS: u32 = 64;
        for _ in 0..LOOKS {
            if self.has_committed() {
                return true;
            }
            std::hint::spin_loop();
        }
        false
    }

    /// The hot path. The parcel must not be read after the next call on this image.
    #[inline(always)]
    pub fn next_plain(&mut self) -> Option<Parcel> {
        self.reader.next_plain().map(|message| self.parcel(message, None))
    }

    /// Like `next_plain` and `confirm`, in the case that needs least.
    #[inline(always)]
    pub fn next_of_two_bare(&mut self) -> Option<Parcel> {
        let parcel = self.reader.next_of_two_bare().map(|message| self.parcel(message, None))?;
        self.attachment.mailbox.cursor.set_position(parcel.position);
        Some(parcel)
    }

    /// Hands `handler` up to `limit` messages of the hot path, and confirms them together, also
    /// if it panics. Gives their count.
    #[inline(always)]
    pub fn poll_plain(&mut self, limit: usize, handler: &mut impl FnMut(Message<'_>)) -> usize {
        struct ConfirmAtEnd<'a>(&'a mut Image);
        impl Drop for ConfirmAtEnd<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.confirm_unless_forked();
            }
        }
        let image = ConfirmAtEnd(self);
        let mut run = image.0.reader.run();
        while run.count() < limit
            && let Some((data, len, position, tag)) = run.next_plain()
        {
            // SAFETY: as in `parcel`.
            let parcel = unsafe { Parcel::new(data, len, position, tag, None) };
            handler(Message { parcel, source: &image.0.source });
        }
        run.count()
    }

    /// Tells the publisher that the last message was taken. The fence that waking it needs is
    /// spent only when no plain message follows.
    #[inline(always)]
    pub fn confirm(&self) {
        if self.has_plain() {
            self.attachment.mailbox.cursor.set_position(self.reader.position());
        } else {
            unlikely();
            self.report();
        }
    }

    /// Like `confirm`, after a caller's code has run. A forked child has no mailbox.
    #[inline(always)]
    pub fn confirm_unless_forked(&self) {
        if !self.attachment.epoch.is_inherited() {
            self.confirm();
        }
    }
}
