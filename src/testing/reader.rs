//! The reading side over arbitrary arena bytes, which also change between its calls.
//!
//! It must stay in bounds, never panic, and come to an end of any bytes that hold still.

use std::hint::black_box;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::choices::Choices;
use super::stage::{PATIENCE, Stage, peer, words_of};
use crate::arena::TERMS_START;
use crate::control::{Attach, Door, Message, send};
use crate::log::{Cursor, Frame, Join, Kind, Memory, Metadata, Mode, Reader, Step, TERM_COUNT, TermId, TermLen, WORD};
use crate::mailbox::Mailbox;
use crate::os::{Access, Segment, Signal};
use crate::{Delivery, Event, Fragments, RecvError, Subscriber, Waitable};

/// The bytes behind the metadata: room for the terms, and some for blocks.
const BODY_LEN: usize = 1024;
const ARENA_LEN: usize = TERMS_START + BODY_LEN;
const SPACED: u64 = 0b100_0000;
const METADATA_WORDS: usize = size_of::<Metadata>() / WORD;
/// Each live term gives at most a frame a word, and so does the one that was joined.
const MOST_STEPS: usize = 2 * BODY_LEN / WORD;

pub fn exercise(bytes: &[u8]) {
    let choices = &mut Choices::new(bytes);
    // The first is far quicker, and the sanitizer sees its bounds. The second has all the layers.
    if choices.one_in(8) { read_by_subscriber(choices) } else { read_by_reader(choices) }
}

/// Writes what looks much like a log.
struct Forger<'a> {
    metadata: &'a [AtomicU64],
    body: &'a [AtomicU64],
    attach: Attach,
    /// The ends of the frames that describe blocks.
    blocks: Vec<u64>,
}

impl<'a> Forger<'a> {
    fn new(metadata: &'a [AtomicU64], body: &'a [AtomicU64], choices: &mut Choices<'_>) -> Self {
        let term_len = TermLen::new(choices.pick(&[128, 256, 64, 16])).unwrap();
        let first = choices.pick(&[0, 1, u64::from(u32::MAX) - 1, u64::MAX / term_len.bytes() as u64, u64::MAX - 2]);
        let join = Join {
            term: TermId(first),
            buffer_offset: choices.mostly(TERMS_START as u64) as usize,
            offset: choices.mostly(0) as usize,
        };
        let attach = Attach {
            publisher: peer(1, None, Delivery::Lossy),
            mode: choices.pick(&[Mode::Exclusive, Mode::Concurrent]),
            term_len,
            arena_len: choices.mostly(ARENA_LEN as u64) as usize,
            join,
            missed: choices.mostly(0),
            is_demoted: false,
            made_at: 0,
        };
        let mut forger = Self { metadata, body, attach, blocks: Vec::new() };
        forger.write_log(TermId(first), choices);
        forger
    }

    fn write_log(&mut self, oldest: TermId, choices: &mut Choices<'_>) {
        self.metadata[0].store(choices.mostly(oldest.0), Relaxed);
        for age in 0..=choices.below(TERM_COUNT) {
            let (id, start) = (oldest.plus(age), age * self.attach.term_len.bytes());
            let place = u64::from(id.short()) << 32 | ((TERMS_START + start) / WORD) as u64;
            self.metadata[2 + 2 * id.index()].store(choices.mostly(place), Relaxed);
            self.metadata[3 + 2 * id.index()].store(choices.mostly(100 * age as u64), Relaxed);
            self.write_term(id, start, choices);
        }
    }

    fn write_term(&mut self, id: TermId, start: usize, choices: &mut Choices<'_>) {
        let (term_len, mut offset) = (self.attach.term_len, 0);
        while offset < term_len.bytes() {
            let (at, left) = ((start + offset) / WORD, term_len.bytes() - offset);
            // The bits above the length: plain, spaced, tagged, the three fragments, a block, padding.
            let bits = choices.pick(&[0, SPACED, 0b100, 0b10_1000, 0b10_0000, 0b11_0000, 0b10, 0b1]);
            let len = WORD + if bits == 0b10 { Frame::BLOCK_PAYLOAD_LEN } else { WORD + choices.below(24) };
            let (bits, len) = if len + WORD > left { (0b1, left) } else { (bits, len) };
            let header = if choices.one_in(64) { (len as u32).wrapping_neg().into() } else { bits << 32 | len as u64 };
            self.body[at].store(choices.mostly(header), Relaxed);
            offset = (offset + len).next_multiple_of(if bits == SPACED { 64 } else { WORD });
            if bits == 0b10 {
                self.body[at + 1].store(choices.mostly(ARENA_LEN as u64 - 64), Relaxed);
                self.body[at + 2].store(choices.word_near(60), Relaxed);
                self.blocks.push(term_len.start_of(id).plus(offset).get());
            }
        }
    }

    fn scribble(&mut self, choices: &mut Choices<'_>) {
        let words = match choices.below(4) {
            0 => return self.write_log(TermId(choices.word_near(self.metadata[0].load(Relaxed))), choices),
            1 => self.metadata,
            _ => self.body,
        };
        let word = &words[choices.below(words.len())];
        word.store(choices.word_near(word.load(Relaxed)), Relaxed);
    }
}

/// An arena in two allocations, whose ends the sanitizer guards.
struct PlainMemory {
    metadata: Box<[AtomicU64]>,
    body: Box<[AtomicU64]>,
}

impl Memory for PlainMemory {
    fn metadata(&self) -> &Metadata {
        const { assert!(align_of::<Metadata>() == WORD) };
        // SAFETY: the words have its size and alignment, and any bytes are valid atomics.
        unsafe { &*self.metadata.as_ptr().cast() }
    }

    fn words(&self, range: Range<usize>) -> Option<&[AtomicU64]> {
        let start = range.start.checked_sub(TERMS_START).filter(|start| start.is_multiple_of(WORD))? / WORD;
        self.body.get(start..)?.get(..range.len() / WORD)
    }
}

fn read_by_reader(choices: &mut Choices<'_>) {
    let zeros = |count| (0..count).map(|_| AtomicU64::new(0)).collect();
    let memory = Arc::new(PlainMemory { metadata: zeros(METADATA_WORDS), body: zeros(BODY_LEN / WORD) });
    let mut forger = Forger::new(&memory.metadata, &memory.body, choices);
    let Attach { term_len, mode, join, .. } = forger.attach;
    let Ok(mut reader) = Reader::new(&(memory.clone() as Arc<dyn Memory>), term_len, mode, join) else { return };
    let (cursor, mut steps) = (Cursor::default(), 0);
    while choices.has_more() {
        if choices.one_in(4) {
            forger.scribble(choices);
            steps = 0;
        }
        let is_idle = reader.is_surely_idle();
        black_box((reader.horizon(), reader.progress(), reader.is_at_end_of_arena()));
        reader.allow(choices.below(64));
        if choices.one_in(2) {
            check_run(&mut reader);
        }
        while let Some(message) = reader.next_of_two_bare().or_else(|| reader.next_plain()) {
            let end = message.payload_offset + message.payload_len;
            assert!(
                end <= message.end && message.end < size_of_val(reader.term().words()),
                "{message:?} leaves its term"
            );
        }
        let is_writer_gone = choices.one_in(4);
        match reader.step(&cursor, is_writer_gone) {
            Ok(Step::Nothing) => continue,
            Ok(Step::Frame(frame)) => {
                check_frame(&reader, frame);
                if !(reader.is_outdated(frame) && choices.one_in(2) && reader.skip_outdated_equals(frame) > 0) {
                    reader.consume(frame);
                }
            }
            Ok(Step::Entered | Step::Lapped(_)) => {}
            Err(_) => return,
        }
        assert!(!is_idle || is_writer_gone, "a reader that was surely idle found something");
        steps += 1;
        assert!(steps < MOST_STEPS, "the reader goes round in circles");
    }
}

fn check_frame(reader: &Reader, frame: Frame) {
    let term = reader.term();
    assert!(frame.offset.is_multiple_of(WORD) && frame.format.kind != Kind::Padding, "{frame:?}");
    assert!(frame.payload_offset() + frame.payload_len() < size_of_val(term.words()), "{frame:?} leaves its term");
    black_box((term.tag(frame), (frame.format.kind == Kind::Block).then(|| term.block(frame))));
}

fn check_run(reader: &mut Reader) {
    let (term, mut run) = (reader.term().words().as_ptr_range(), reader.run());
    while let Some((data, len, ..)) = run.next_plain() {
        assert!(term.start.addr() < data.addr() && data.addr() + len < term.end.addr(), "a run leaves its term");
    }
}

fn read_by_subscriber(choices: &mut Choices<'_>) {
    let stage = Stage::new();
    let mut subscriber = (stage.subscriber().delivery(choices.pick(&Delivery::ALL)))
        .fragments(choices.pick(&[Fragments::Pieces, Fragments::Assembled { max_len: 64 }]))
        .open()
        .unwrap();
    let [(arena, arena_view), (mailbox, mailbox_view)] =
        [(ARENA_LEN, Access::Read), (4096, Access::ReadWrite)].map(|(len, access)| {
            let (segment, mapping) = Segment::create("tercet-forged", len, access).unwrap();
            segment.reserve(&mapping, 0..len).unwrap();
            (segment, mapping)
        });
    let (words, mailbox_words) = (words_of(&arena_view, ARENA_LEN), words_of(&mailbox_view, size_of::<Mailbox>()));
    let mut forger = Forger::new(&words[..METADATA_WORDS], &words[TERMS_START / WORD..], choices);

    let (dir, signal, events) = (stage.dir(), Signal::new().unwrap(), subscriber.events());
    let connection = dir.connect(dir.list().unwrap().at(Door::Lossy).next().unwrap()).unwrap();
    let handover = Message::AttachAck(Box::new(forger.attach.clone()));
    send(&connection, &handover, &[arena.lend(), mailbox.lend(), signal.lend()]).unwrap();
    match events.recv_timeout(PATIENCE).unwrap() {
        Event::Joined(_) => {}
        Event::AttachDelayed(_) => return,
        other => panic!("a handover brought {other:?}"),
    }

    // SAFETY: the page is reserved and aligned, and any bytes there are valid atomics.
    let own_mailbox = unsafe { &*mailbox_view.as_ptr().cast::<Mailbox>() };
    let mut may_be_replaced = false;
    while choices.has_more() {
        let slots = &mailbox_words[std::mem::offset_of!(Mailbox, slots) / WORD..];
        slots.iter().zip(forger.blocks.drain(..)).for_each(|(slot, end)| slot.store(choices.mostly(end | 1), Relaxed));
        if receive(&mut subscriber, choices.below(8), words, may_be_replaced).is_err() {
            return;
        }
        forger.scribble(choices);
        let word = &mailbox_words[choices.below(mailbox_words.len())];
        word.store(choices.mostly(word.load(Relaxed)), Relaxed);
        may_be_replaced |= own_mailbox.is_replaced();
    }
    drop(connection);
    let has_ended = receive(&mut subscriber, MOST_STEPS, words, may_be_replaced) != Ok(MOST_STEPS);
    assert!(has_ended, "the subscriber goes round in circles");
}

/// Gives the count of messages, or the error that ended the link.
fn receive(
    subscriber: &mut Subscriber,
    most: usize,
    arena: &[AtomicU64],
    may_be_replaced: bool,
) -> Result<usize, RecvError> {
    for count in 0..most {
        black_box((subscriber.arm(), subscriber.received(), subscriber.missed()));
        match subscriber.try_recv() {
            Ok(message) => {
                assert!(message.len() <= size_of_val(arena) - TERMS_START, "{message:?} is larger than its arena");
                black_box(message.hold_copy());
            }
            Err(RecvError::MessageTooLarge { .. }) => {}
            Err(RecvError::Empty) => return Ok(count),
            Err(RecvError::Replaced) if may_be_replaced => return Err(RecvError::Replaced),
            Err(error) => {
                assert_eq!(error, RecvError::Corrupt { pid: 1 });
                assert_eq!(subscriber.publishers(), [], "a corrupt publisher is let go");
                return Err(error);
            }
        }
    }
    Ok(most)
}
