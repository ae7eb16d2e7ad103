//! The control messages and their bytes.
//!
//! Each starts with a `Preamble`, whose magic and version every layout version keeps.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::LAYOUT_VERSION;
use crate::log::{Join, Mode, TermId, TermLen};
use crate::{Delivery, Peer, PeerId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// A subscriber asks a publisher to list the directory. It hangs up once it has linked.
    AttachRequest,
    /// Opens a link. It comes with the arena, the mailbox and the wake-up signal.
    AttachAck(Box<Attach>),
    /// Like `AttachAck`, for a publisher's next arena. Read the last one to its end first.
    Reattach(Box<Attach>),
    Ping,
    PingAck,
    /// A goodbye. A publisher answers a subscriber's with its own.
    Detach,
    /// The subscriber lay down while the publisher was streaming.
    Sleeping,
    /// The subscriber got on while the publisher waited for it.
    Progress,
    /// A newer subscriber has the name.
    Replaced,
    /// The link is lossy until the subscriber has caught up.
    Demoted,
    Restored,
    /// A monitor asks a publisher for its counters.
    StatusRequest,
    /// The answer. It comes with the report and the arena.
    Status {
        report_len: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attach {
    /// With the link's delivery.
    pub publisher: Peer,
    pub mode: Mode,
    pub term_len: TermLen,
    pub arena_len: usize,
    pub join: Join,
    /// Messages sent between the end of the last arena and this join.
    pub missed: u64,
    /// The link goes on from one that was demoted.
    pub is_demoted: bool,
    /// The machine's uptime in nanoseconds, which orders links across a subscriber's listeners.
    pub made_at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Malformed {
    Version(u32),
    Garbage,
}

const MAGIC: [u8; 8] = *b"tercet\0\0";
const ATTACH_ACK: u32 = 100;
const REATTACH: u32 = 101;
const STATUS: u32 = 102;

/// Messages with no body. The kind is the index.
const BARE: [Message; 10] = [
    Message::AttachRequest,
    Message::Ping,
    Message::PingAck,
    Message::Detach,
    Message::Sleeping,
    Message::Progress,
    Message::Replaced,
    Message::Demoted,
    Message::Restored,
    Message::StatusRequest,
];

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Preamble {
    magic: [u8; 8],
    version: u32,
    kind: u32,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct PeerBytes {
    id: u64,
    pid: u32,
    delivery: u16,
    name_len: u16,
    name: [u8; Peer::MAX_NAME_LEN],
}

impl PeerBytes {
    pub fn new(peer: &Peer) -> Self {
        let (text, mut name) = (peer.name().unwrap_or_default(), [0; Peer::MAX_NAME_LEN]);
        name[..text.len()].copy_from_slice(text.as_bytes());
        Self { id: peer.id.0, pid: peer.pid, delivery: peer.delivery as u16, name_len: text.len() as u16, name }
    }

    pub fn parse(&self) -> Option<Peer> {
        let name = Peer::parse_name(self.name.get(..self.name_len.into())?)?;
        Some(Peer {
            id: PeerId(self.id),
            name,
            pid: self.pid,
            delivery: *Delivery::ALL.get(usize::from(self.delivery))?,
        })
    }
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct AttachBytes {
    publisher: PeerBytes,
    is_concurrent: u32,
    is_demoted: u32,
    term_len: u64,
    arena_len: u64,
    join_term: u64,
    join_buffer_offset: u64,
    join_offset: u64,
    missed: u64,
    made_at: u64,
}

impl AttachBytes {
    fn new(attach: &Attach) -> Self {
        Self {
            publisher: PeerBytes::new(&attach.publisher),
            is_concurrent: (attach.mode == Mode::Concurrent).into(),
            is_demoted: attach.is_demoted.into(),
            term_len: attach.term_len.bytes() as u64,
            arena_len: attach.arena_len as u64,
            join_term: attach.join.term.0,
            join_buffer_offset: attach.join.buffer_offset as u64,
            join_offset: attach.join.offset as u64,
            missed: attach.missed,
            made_at: attach.made_at,
        }
    }

    fn parse(body: &[u8]) -> Option<Box<Attach>> {
        let bytes = Self::read_from_bytes(body).ok()?;
        let size = |value| usize::try_from(value).ok();
        let (buffer_offset, offset) = (size(bytes.join_buffer_offset)?, size(bytes.join_offset)?);
        Some(Box::new(Attach {
            publisher: bytes.publisher.parse()?,
            mode: *[Mode::Exclusive, Mode::Concurrent].get(bytes.is_concurrent as usize)?,
            term_len: TermLen::new(size(bytes.term_len)?)?,
            arena_len: size(bytes.arena_len)?,
            join: Join { term: TermId(bytes.join_term), buffer_offset, offset },
            missed: bytes.missed,
            is_demoted: *[false, true].get(bytes.is_demoted as usize)?,
            made_at: bytes.made_at,
        }))
    }
}

impl Message {
    /// Longer than any message, so that one that was cut to fit is never valid.
    pub const BUFFER_LEN: usize = 256;

    /// Writes the message into `buffer`, and gives its bytes.
    pub fn encode<'a>(&self, buffer: &'a mut [u8; Self::BUFFER_LEN]) -> &'a [u8] {
        let attach_bytes;
        let (kind, body) = match self {
            Self::AttachAck(attach) | Self::Reattach(attach) => {
                attach_bytes = AttachBytes::new(attach);
                (if matches!(self, Self::AttachAck(_)) { ATTACH_ACK } else { REATTACH }, attach_bytes.as_bytes())
            }
            Self::Status { report_len } => (STATUS, report_len.as_bytes()),
            bare => (BARE.iter().position(|known| known == bare).expect("all others are bare") as u32, &[][..]),
        };
        let (head, rest) = buffer.split_at_mut(size_of::<Preamble>());
        head.copy_from_slice(Preamble { magic: MAGIC, version: LAYOUT_VERSION, kind }.as_bytes());
        rest[..body.len()].copy_from_slice(body);
        &buffer[..size_of::<Preamble>() + body.len()]
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let (preamble, body) = Preamble::read_from_prefix(bytes).map_err(|_| Malformed::Garbage)?;
        let message = match preamble {
            Preamble { magic, .. } if magic != MAGIC => None,
            Preamble { version, .. } if version != LAYOUT_VERSION => return Err(Malformed::Version(version)),
            Preamble { kind: ATTACH_ACK, .. } => AttachBytes::parse(body).map(Self::AttachAck),
            Preamble { kind: REATTACH, .. } => AttachBytes::parse(body).map(Self::Reattach),
            Preamble { kind: STATUS, .. } => {
                u64::read_from_bytes(body).ok().map(|report_len| Self::Status { report_len })
            }
            Preamble { kind, .. } => BARE.get(kind as usize).filter(|_| body.is_empty()).cloned(),
        };
        message.ok_or(Malformed::Garbage)
    }
}
