//! Settings as C structs, in which zero stands for the default.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::time::Duration;

use tercet::{Delivery, Fragments, Idle, Peer, Publisher, PublisherBuilder, Subscriber, SubscriberBuilder};

use crate::arguments::{choose, give_list, optional_text, required};
use crate::peer::{tercet_delivery, tercet_peer};
use crate::status::{Failure, Result, guard, tercet_status};

/// What a thread does while it waits.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "only C makes these")]
pub enum tercet_idle {
    /// Spin briefly while that pays off, then sleep in the kernel.
    TERCET_IDLE_ADAPTIVE,
    /// Never sleep. The lowest latency, for the price of a core.
    TERCET_IDLE_SPIN,
    /// Never sleep, but let other threads run between looks.
    TERCET_IDLE_YIELD,
    /// Spin, then yield, then sleep in the kernel.
    TERCET_IDLE_BACKOFF,
    /// Sleep in the kernel at once.
    TERCET_IDLE_SLEEP,
}

pub fn idle(idle: MaybeUninit<tercet_idle>) -> Result<Idle> {
    choose(idle, &[Idle::Adaptive, Idle::Spin, Idle::Yield, Idle::Backoff, Idle::Sleep], "idle")
}

/// A publisher's settings. A field that is zero has its default.
#[repr(C)]
pub struct tercet_publisher_settings {
    /// 1 to 64 bytes by which peers and tools know it. Default: none.
    pub name: *const c_char,
    /// Where peers meet. Default: `tercet_default_dir`.
    pub dir: *const c_char,
    pub delivery: MaybeUninit<tercet_delivery>,
    pub idle: MaybeUninit<tercet_idle>,
    /// How long a peer may leave a ping unanswered before it is reported. Default: 2 s.
    pub unresponsive_after_ns: i64,
    /// How long a peer may leave a message unread before it is reported. Default: 2 s.
    pub stalled_after_ns: i64,
    /// The length of each of the log's three terms: a power of two from 64 KiB to 16 MiB. Messages
    /// of up to an eighth of it go through the log. Default: 1 MiB.
    pub term_len: usize,
    /// The address space for large messages, from one term to 16 GiB. Default: 1 GiB.
    pub heap_len: usize,
    /// How many large messages may wait for each subscriber, from 1 to 64. Default: 4. Unless it is
    /// set, a lossless link takes more, until they are as long as the log or an eighth of the heap.
    pub queue_depth: usize,
    /// Treats a lossless subscriber that blocks this long without reading as lossy, until it has caught up.
    /// Default: never.
    pub stall_timeout_ns: i64,
    /// How long lossy subscribers may keep the heap full before it is left to them. Default: not at all.
    pub renew_after_ns: i64,
    /// Starts the stream at the term that holds this position.
    pub initial_position: u64,
    /// Gives TERCET_NOT_CONNECTED instead of waiting for a subscriber.
    pub fail_when_unconnected: bool,
    /// Touches all pages of the log at once, so that no send waits for a page fault.
    pub pretouch: bool,
    /// Lets threads share the publisher.
    pub concurrent: bool,
}

/// A subscriber's settings. A field that is zero has its default.
#[repr(C)]
pub struct tercet_subscriber_settings {
    /// 1 to 64 bytes. An older subscriber of this name is replaced. Default: none.
    pub name: *const c_char,
    /// Where peers meet. Default: `tercet_default_dir`.
    pub dir: *const c_char,
    pub delivery: MaybeUninit<tercet_delivery>,
    pub idle: MaybeUninit<tercet_idle>,
    /// How long a peer may leave a ping unanswered before it is reported. Default: 2 s.
    pub unresponsive_after_ns: i64,
    /// How long a peer may leave a claim open before it is reported. Default: 2 s.
    pub stalled_after_ns: i64,
    /// How many large messages of one publisher may be held at once, from 1 to 128. Default: 8.
    pub max_held: usize,
    /// Aborts the process if a message is borrowed, or a large one held, for longer. Default: no limit.
    pub max_hold_time_ns: i64,
    /// Called instead of that abort, on a thread of its own, even after the subscriber is closed.
    pub on_overdue: Option<extern "C" fn(context: *mut c_void, origin: &tercet_peer)>,
    /// Called once, on any thread, when `on_overdue` will not be called again. Also if opening fails.
    pub free_context: Option<extern "C" fn(context: *mut c_void)>,
    /// Passed to those two.
    pub context: *mut c_void,
    /// How long opening waits for publishers that do not answer. Default: 2 s.
    pub attach_timeout_ns: i64,
    /// The longest fragmented message that is assembled. Default: 64 MiB.
    pub max_assembled_len: usize,
    /// Delivers fragmented messages piece by piece, with no copy.
    pub fragments_in_pieces: bool,
    /// Maps all pages of each publisher's log at once, so that no receive waits for a page fault.
    pub pretouch: bool,
}

/// Calls a builder's setter only where the caller chose a value.
trait Chosen: Sized {
    fn set<T>(self, value: Option<T>, setter: fn(Self, T) -> Self) -> Self {
        value.into_iter().fold(self, setter)
    }
}

impl Chosen for PublisherBuilder {}
impl Chosen for SubscriberBuilder {}

fn count(value: usize) -> Option<usize> {
    (value != 0).then_some(value)
}

fn time(ns: i64, name: &str) -> Result<Option<Duration>> {
    if ns < 0 {
        return Err(Failure::invalid(format_args!("{name} is {ns}; it must be positive, or 0 for the default")));
    }
    Ok((ns != 0).then(|| Duration::from_nanos(ns as u64)))
}

/// Both structs have these fields, and both builders these setters.
macro_rules! with_common_settings {
    ($builder:expr, $settings:ident) => {{
        // SAFETY: the promise of the function that this is in.
        let (name, dir) = unsafe { (optional_text($settings.name, "name")?, optional_text($settings.dir, "dir")?) };
        $builder
            .set(name, |builder, name| builder.name(name))
            .set(dir, |builder, dir| builder.dir(dir))
            .delivery(choose($settings.delivery, &[Delivery::Lossless, Delivery::Lossy, Delivery::Latest], "delivery")?)
            .idle(idle($settings.idle)?)
            .set(time($settings.unresponsive_after_ns, "unresponsive_after_ns")?, |builder, time| {
                builder.unresponsive_after(time)
            })
            .set(time($settings.stalled_after_ns, "stalled_after_ns")?, |builder, time| builder.stalled_after(time))
            .pretouch($settings.pretouch)
    }};
}

/// # Safety
/// The topic, and each text in the settings, is NULL or ends with a NUL.
pub unsafe fn publisher(
    topic: *const c_char,
    settings: Option<&tercet_publisher_settings>,
) -> Result<PublisherBuilder> {
    // SAFETY: the caller's promise.
    let builder = Publisher::builder(required(unsafe { optional_text(topic, "topic") }?, "topic")?);
    let Some(settings) = settings else { return Ok(builder) };
    Ok(with_common_settings!(builder, settings)
        .set(count(settings.term_len), PublisherBuilder::term_len)
        .set(count(settings.heap_len), PublisherBuilder::heap_len)
        .set(count(settings.queue_depth), PublisherBuilder::queue_depth)
        .set(time(settings.stall_timeout_ns, "stall_timeout_ns")?, PublisherBuilder::stall_timeout)
        .set(time(settings.renew_after_ns, "renew_after_ns")?, PublisherBuilder::renew_after)
        .initial_position(settings.initial_position.into())
        .fail_when_unconnected(settings.fail_when_unconnected))
}

/// # Safety
/// As for `publisher`.
pub unsafe fn subscriber(
    topic: *const c_char,
    settings: Option<&tercet_subscriber_settings>,
    context: Option<Context>,
) -> Result<SubscriberBuilder> {
    // SAFETY: the caller's promise.
    let builder = Subscriber::builder(required(unsafe { optional_text(topic, "topic") }?, "topic")?);
    let Some(settings) = settings else { return Ok(builder) };
    let assembled = count(settings.max_assembled_len).map(|max_len| Fragments::Assembled { max_len });
    Ok(with_common_settings!(builder, settings)
        .set(count(settings.max_held), SubscriberBuilder::max_held)
        .set(time(settings.max_hold_time_ns, "max_hold_time_ns")?, SubscriberBuilder::max_hold_time)
        .set(time(settings.attach_timeout_ns, "attach_timeout_ns")?, SubscriberBuilder::attach_timeout)
        .set(settings.fragments_in_pieces.then_some(Fragments::Pieces).or(assembled), SubscriberBuilder::fragments)
        .set(settings.on_overdue.zip(context), |builder, (handler, context)| {
            builder.on_overdue(move |origin: &Peer| handler(context.get(), &origin.into()))
        }))
}

/// Owns the context of `on_overdue`.
pub struct Context {
    pointer: *mut c_void,
    free: Option<extern "C" fn(*mut c_void)>,
}

// SAFETY: the settings say that the callbacks run on any thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn of(settings: &tercet_subscriber_settings) -> Self {
        Self { pointer: settings.context, free: settings.free_context }
    }

    fn get(&self) -> *mut c_void {
        self.pointer
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.free.inspect(|free| free(self.pointer));
    }
}

/// Where peers meet by default: `TERCET_DIR`, or a directory of this user's. `size` receives the
/// room that it needs with its NUL, and it is stored only if `capacity` is at least that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tercet_default_dir(
    dir: *mut c_char,
    capacity: usize,
    size: Option<&mut MaybeUninit<usize>>,
) -> tercet_status {
    guard(|| {
        let (size, path) = (required(size, "size")?, format!("{}\0", tercet::default_dir().display()));
        let capacity = if capacity < path.len() { 0 } else { capacity };
        // SAFETY: C vouches for the capacity.
        size.write(unsafe { give_list(path.bytes(), dir.cast(), capacity, "dir") }?);
        Ok(())
    })
}
