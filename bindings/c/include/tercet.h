// Tercet: messages between processes on one machine, through shared memory.
//
// Results   A function that returns a tercet_status gives TERCET_OK, or the kind of its failure.
//           tercet_last_error() then tells the cause and the remedy.
// Pointers  NULL is an error, except where a parameter is called optional, and for an array of
//           length 0. Any other pointer must be valid. Text is UTF-8 and ends with a NUL.
// Handles   A function that ends a handle takes its address and sets it to NULL, so that a later
//           use is an error. Copies of the pointer must not be used again.
// Timeouts  Nanoseconds. TERCET_FOREVER has no end. Zero or less never waits, and gives the reason
//           instead of TERCET_TIMEOUT.
// Threads   A handle may move between threads, and each type says whether they may share it.
//           No other call on a handle may overlap the one that ends it.
// Callbacks They must return: no longjmp, exception or thread cancellation may pass through tercet.
//
// Generated from the Rust source by `UPDATE_HEADER=1 cargo test`.

#ifndef TERCET_H
#define TERCET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A timeout that never waits.
#define TERCET_NO_WAIT 0

// A timeout without an end.
#define TERCET_FOREVER 9223372036854775807

// How a call ended. `tercet_last_error` has the details of a failure.
typedef enum {
  TERCET_OK = 0,
  // Nothing is ready, and the call was not to wait.
  TERCET_EMPTY,
  // The time ran out.
  TERCET_TIMEOUT,
  // A lossless publisher has no subscriber.
  TERCET_NOT_CONNECTED,
  // A lossless subscriber is too far behind.
  TERCET_BACK_PRESSURED,
  // Other messages and buffers leave no room for this one.
  TERCET_HEAP_FULL,
  // The message is longer than the heap, or too long to assemble.
  TERCET_MESSAGE_TOO_LARGE,
  // The next message is large, and `max_held` are held. It is not lost.
  TERCET_TOO_MANY_HELD,
  // A publisher's log holds garbage. Its link is closed, and the others go on.
  TERCET_CORRUPT,
  // A newer subscriber has taken this one's name.
  TERCET_REPLACED,
  // The only peer has another layout version.
  TERCET_INCOMPATIBLE,
  // There will be no more events, since their source is closed.
  TERCET_CLOSED,
  // The handle was inherited through `fork`.
  TERCET_FORKED,
  // The directory where peers meet cannot be used.
  TERCET_DIRECTORY,
  // The topic has as many peers of this kind as it can.
  TERCET_TOO_MANY_PEERS,
  // The system refused memory, a descriptor or a thread.
  TERCET_SYSTEM,
  // A pointer is NULL, as a handle is once it has been closed.
  TERCET_NULL_POINTER,
  // An argument or a setting is out of range.
  TERCET_INVALID_ARGUMENT,
  // The handle has lent a claim or a message, which must end first.
  TERCET_BUSY,
  // The claim or message has already ended, or is another handle's.
  TERCET_STALE,
  // A bug in tercet. Close the handle.
  TERCET_INTERNAL,
} tercet_status;

typedef enum {
  // A link to the peer was made.
  TERCET_EVENT_JOINED,
  // The peer is gone. A subscriber gets this after that publisher's last message.
  TERCET_EVENT_LEFT,
  // The peer's process gives no answer, as when it is frozen.
  TERCET_EVENT_UNRESPONSIVE,
  // The peer's process answers, but it leaves messages unread or a claim open.
  TERCET_EVENT_STALLED,
  // The peer is no longer unresponsive or stalled.
  TERCET_EVENT_RECOVERED,
  // The link is lossy for now, since it blocked for longer than `stall_timeout_ns`.
  TERCET_EVENT_DEMOTED,
  // The link is lossless again.
  TERCET_EVENT_RESTORED,
  // A peer cannot be linked, since it has another layout version.
  TERCET_EVENT_INCOMPATIBLE,
  // A link cannot be made for now, and is tried again. The text has the reason.
  TERCET_EVENT_ATTACH_DELAYED,
  // Older events were dropped unread.
  TERCET_EVENT_LOST,
  // Something that only the text describes.
  TERCET_EVENT_OTHER,
} tercet_event_kind;

// How a peer left.
typedef enum {
  TERCET_DEPARTURE_NONE,
  // It said goodbye.
  TERCET_DEPARTURE_CLOSED,
  // It ended without closing its handle, or sent garbage.
  TERCET_DEPARTURE_CRASHED,
  // A newer subscriber took its name.
  TERCET_DEPARTURE_REPLACED,
} tercet_departure;

// What happens when a subscriber cannot keep up. A link is lossy if either side chose that.
typedef enum {
  // The publisher waits.
  TERCET_LOSSLESS,
  // The subscriber misses the oldest messages, and is told how many.
  TERCET_LOSSY,
  // Lossy, and the subscriber skips to each publisher's newest message. For subscribers only.
  TERCET_LATEST,
} tercet_delivery;

// What a thread does while it waits.
typedef enum {
  // Spin briefly while that pays off, then sleep in the kernel.
  TERCET_IDLE_ADAPTIVE,
  // Never sleep. The lowest latency, for the price of a core.
  TERCET_IDLE_SPIN,
  // Never sleep, but let other threads run between looks.
  TERCET_IDLE_YIELD,
  // Spin, then yield, then sleep in the kernel.
  TERCET_IDLE_BACKOFF,
  // Sleep in the kernel at once.
  TERCET_IDLE_SLEEP,
} tercet_idle;

// Which part of a message this is. Always whole, unless fragments are taken in pieces.
typedef enum {
  TERCET_PART_WHOLE,
  // If an earlier message of that publisher had no last part, it was cut short.
  TERCET_PART_FIRST,
  TERCET_PART_MIDDLE,
  // No piece was lost since the first.
  TERCET_PART_LAST,
} tercet_part;

// What a controlled poll does after a message.
typedef enum {
  // The message is dealt with. Go on.
  TERCET_FLOW_CONTINUE,
  // The message is dealt with. Stop here.
  TERCET_FLOW_STOP,
  // Stop, and deliver this message again next time.
  TERCET_FLOW_LEAVE,
} tercet_flow;

// Room for one message, for decoders and buffer pools. Several can be filled at once, each on any
// one thread, and each takes its place in the stream when it is sent. It may outlive its publisher.
typedef struct tercet_buffer tercet_buffer;

// The last 256 events of one publisher or subscriber. It is for one thread at a time, which need not
// be its source's, and may outlive its source. Two handles of one source share one queue.
typedef struct tercet_events tercet_events;

// A message that any threads may share, and that may outlive its subscriber and its publisher.
typedef struct tercet_held tercet_held;

// Sends messages of any size to a topic's subscribers. It is for one thread at a time, unless it
// was opened as `concurrent`: then any number may call its functions at once.
typedef struct tercet_publisher tercet_publisher;

// Receives the messages of all publishers on a topic: each one's whole, once and in order. It is for
// one thread at a time.
typedef struct tercet_subscriber tercet_subscriber;

// Waits on many subscribers, publishers and events, and names those that are ready in turn. The set
// and its members together are for one thread at a time, though any may send through a concurrent
// publisher. A member that is closed leaves the set by itself.
typedef struct tercet_wait_set tercet_wait_set;

// Something that a wait set or an event loop can wait on. It is a part of its handle, and has that
// handle's rule for threads.
typedef struct tercet_waitable tercet_waitable;

// A publisher or a subscriber, as the other side sees it.
typedef struct {
  // Changes with each restart.
  uint64_t id;
  // In its own PID namespace.
  uint32_t pid;
  // What the link to it got.
  tercet_delivery delivery;
  // 0 if it has no name.
  size_t name_len;
  // Its name and a NUL. It is the peer's own text: escape it before showing it.
  char name[65];
} tercet_peer;

// Something that happened on a topic. Fields that its kind does not have are zero.
typedef struct {
  tercet_event_kind kind;
  // For TERCET_EVENT_LEFT.
  tercet_departure departure;
  // For the kinds up to TERCET_EVENT_RESTORED.
  tercet_peer peer;
  // For TERCET_EVENT_LOST: how many.
  uint64_t lost;
  // For TERCET_EVENT_INCOMPATIBLE: the peer's layout version.
  uint32_t layout_version;
  // A sentence for a log, in which the peer's name is escaped.
  char text[512];
} tercet_event;

// A publisher's settings. A field that is zero has its default.
typedef struct {
  // 1 to 64 bytes by which peers and tools know it. Default: none.
  const char *name;
  // Where peers meet. Default: `tercet_default_dir`.
  const char *dir;
  tercet_delivery delivery;
  tercet_idle idle;
  // How long a peer may leave a ping unanswered before it is reported. Default: 2 s.
  int64_t unresponsive_after_ns;
  // How long a peer may leave a message unread before it is reported. Default: 2 s.
  int64_t stalled_after_ns;
  // The length of each of the log's three terms: a power of two from 64 KiB to 16 MiB. Messages
  // of up to an eighth of it go through the log. Default: 1 MiB.
  size_t term_len;
  // The address space for large messages, from one term to 16 GiB. Default: 1 GiB.
  size_t heap_len;
  // How many large messages may wait for each subscriber, from 1 to 64. Default: 4. Unless it is
  // set, a lossless link takes more, until they are as long as the log or an eighth of the heap.
  size_t queue_depth;
  // Treats a lossless subscriber that blocks this long without reading as lossy, until it has caught up.
  // Default: never.
  int64_t stall_timeout_ns;
  // How long lossy subscribers may keep the heap full before it is left to them. Default: not at all.
  int64_t renew_after_ns;
  // Starts the stream at the term that holds this position.
  uint64_t initial_position;
  // Gives TERCET_NOT_CONNECTED instead of waiting for a subscriber.
  bool fail_when_unconnected;
  // Touches all pages of the log at once, so that no send waits for a page fault.
  bool pretouch;
  // Lets threads share the publisher.
  bool concurrent;
} tercet_publisher_settings;

// Bytes that someone else owns.
typedef struct {
  const void *data;
  size_t len;
} tercet_bytes;

// Room for one message in shared memory. All fields are zero when it is not open.
typedef struct {
  // Aligned to 8. The bytes start out as whatever this publisher sent there before.
  void *data;
  // Lower it before the commit to shorten the message.
  size_t len;
  // How the publisher knows the claim.
  uint64_t ticket;
} tercet_claim;

// A publisher's counters at one moment.
typedef struct {
  // Where the next message starts.
  uint64_t position;
  // Where it has to wait for its slowest lossless subscriber, or UINT64_MAX if it has none.
  uint64_t limit;
  uint64_t messages;
  // The bytes of their payloads.
  uint64_t bytes;
  // Messages that were sent while there was no subscriber.
  uint64_t dropped;
  // Calls that found a lossless subscriber too far behind.
  uint64_t back_pressured;
  uint64_t heap_used;
  // The size of the heap, and so of the largest message.
  uint64_t heap_len;
  // How often it has moved to a new arena.
  uint64_t renewals;
  // How many subscribers are linked.
  size_t subscribers;
} tercet_publisher_counters;

// How one subscriber is getting on.
typedef struct {
  // A link that is demoted shows as lossy.
  tercet_peer peer;
  // Of the last message that it took.
  uint64_t position;
  // The bytes of log that it has yet to read.
  uint64_t lag;
  // A busy subscriber reports this only now and then.
  uint64_t received;
  uint64_t missed;
  // Large messages that wait for it.
  uint64_t queued_blocks;
  // Large messages that it has taken and not released.
  uint64_t held_blocks;
  // How long ago the oldest of those was sent, or -1.
  int64_t held_for_ns;
  // How long it has held the publisher back without moving, or -1.
  int64_t blocking_for_ns;
} tercet_link_counters;

// What a publisher or a subscriber knows of itself.
typedef struct {
  // The id by which its peers know it.
  uint64_t id;
  char topic[201];
} tercet_identity;

// A subscriber's settings. A field that is zero has its default.
typedef struct {
  // 1 to 64 bytes. An older subscriber of this name is replaced. Default: none.
  const char *name;
  // Where peers meet. Default: `tercet_default_dir`.
  const char *dir;
  tercet_delivery delivery;
  tercet_idle idle;
  // How long a peer may leave a ping unanswered before it is reported. Default: 2 s.
  int64_t unresponsive_after_ns;
  // How long a peer may leave a claim open before it is reported. Default: 2 s.
  int64_t stalled_after_ns;
  // How many large messages of one publisher may be held at once, from 1 to 128. Default: 8.
  size_t max_held;
  // Aborts the process if a message is borrowed, or a large one held, for longer. Default: no limit.
  int64_t max_hold_time_ns;
  // Called instead of that abort, on a thread of its own, even after the subscriber is closed.
  void (*on_overdue)(void *context, const tercet_peer *origin);
  // Called once, on any thread, when `on_overdue` will not be called again. Also if opening fails.
  void (*free_context)(void *context);
  // Passed to those two.
  void *context;
  // How long opening waits for publishers that do not answer. Default: 2 s.
  int64_t attach_timeout_ns;
  // The longest fragmented message that is assembled. Default: 64 MiB.
  size_t max_assembled_len;
  // Delivers fragmented messages piece by piece, with no copy.
  bool fragments_in_pieces;
  // Maps all pages of each publisher's log at once, so that no receive waits for a page fault.
  bool pretouch;
} tercet_subscriber_settings;

// A subscriber's counters, over all its publishers.
typedef struct {
  uint64_t received;
  // Once all that is ready was received, this and `received` add up to what was sent since each joined.
  uint64_t missed;
  // How many publishers have left and were read to their end.
  uint64_t departures;
} tercet_subscriber_counters;

// A borrowed message. Its bytes do not change until it is released or held, or its subscriber is
// closed, and must not be read after that.
typedef struct {
  // Aligned to 8, and read-only.
  const void *data;
  size_t len;
  // How the subscriber knows the message.
  uint64_t ticket;
} tercet_message;

// What is known of a message besides its bytes.
typedef struct {
  // The publisher that sent it.
  tercet_peer origin;
  // How many of that publisher's messages were missed, from the join up to this one.
  uint64_t missed;
  // The position that sending it gave.
  uint64_t position;
  // 0 unless `has_tag`.
  uint64_t tag;
  // For a large borrowed message: how many more of its publisher's can be taken while it is held.
  // Otherwise SIZE_MAX.
  size_t holds_left;
  tercet_part part;
  bool has_tag;
  // Whether holding this borrowed message for good could stop its stream, so that a copy is wiser.
  bool is_crowding;
} tercet_message_info;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *tercet_version(void);

// The version of the shared memory's layout. Only peers with the same one are linked.
uint32_t tercet_layout_version(void);

// Takes the next event. Gives TERCET_CLOSED after the last one of a source that is closed.
tercet_status tercet_events_recv(tercet_events *events, int64_t timeout_ns, tercet_event *event);

// The events as something to wait on, valid while they are. NULL for NULL. It is ready while there is
// an event, and once their source is closed.
tercet_waitable *tercet_events_waitable(tercet_events *events);

// Closes the handle. Its source goes on.
tercet_status tercet_events_close(tercet_events **events);

// Opens a publisher on a topic of 1 to 200 bytes. `settings` is optional.
tercet_status tercet_publisher_open(const char *topic,
                                    const tercet_publisher_settings *settings,
                                    tercet_publisher **publisher);

// Closes a publisher. What it has sent is still delivered. Its open claims are aborted, and their
// bytes must not be touched again. Its buffers stay valid.
tercet_status tercet_publisher_close(tercet_publisher **publisher);

// Sends a copy of `len` bytes. A lossless publisher waits for a first subscriber, and while the
// slowest is too far behind. After a failure nothing was sent.
tercet_status tercet_publisher_send(tercet_publisher *publisher,
                                    const void *data,
                                    size_t len,
                                    int64_t timeout_ns);

// Sends `parts`, one after another, as one message. The optional `tag` travels beside it, and the
// optional `position` receives its place in the stream.
tercet_status tercet_publisher_send_parts(tercet_publisher *publisher,
                                          const tercet_bytes *parts,
                                          size_t count,
                                          const uint64_t *tag,
                                          int64_t timeout_ns,
                                          uint64_t *position);

// Sends each of `messages`, and wakes subscribers once for all. The optional `tag` and the timeout
// hold for each. The optional `sent` receives how many went, also after a failure.
tercet_status tercet_publisher_send_batch(tercet_publisher *publisher,
                                          const tercet_bytes *messages,
                                          size_t count,
                                          const uint64_t *tag,
                                          int64_t timeout_ns,
                                          size_t *sent);

// Waits until the lossless subscribers have taken all that was sent before the call.
tercet_status tercet_publisher_flush(tercet_publisher *publisher, int64_t timeout_ns);

// Waits until at least `count` subscribers are linked.
tercet_status tercet_publisher_wait_for_subscribers(tercet_publisher *publisher,
                                                    size_t count,
                                                    int64_t timeout_ns);

// The publisher as something to wait on, valid while it is. NULL for NULL. It is ready, once, when
// there is room for the last call that was refused; if it is not concurrent, also while it has an
// open claim or fragment.
tercet_waitable *tercet_publisher_waitable(tercet_publisher *publisher);

// Takes a buffer of `len` bytes. It waits only while lossless subscribers keep the heap full.
tercet_status tercet_publisher_buffer(tercet_publisher *publisher,
                                      size_t len,
                                      int64_t timeout_ns,
                                      tercet_buffer **buffer);

// Gives a buffer's bytes, which are aligned to a page. `len` is optional.
tercet_status tercet_buffer_data(tercet_buffer *buffer, void **data, size_t *len);

// Shortens a buffer to `len` bytes. A greater length has no effect.
tercet_status tercet_buffer_truncate(tercet_buffer *buffer, size_t len);

// Sends a buffer and ends its handle. After a failure `*buffer` is still the buffer, to be sent later
// or released. `tag` and `position` are optional.
tercet_status tercet_publisher_send_buffer(tercet_publisher *publisher,
                                           tercet_buffer **buffer,
                                           const uint64_t *tag,
                                           int64_t timeout_ns,
                                           uint64_t *position);

// Gives a buffer back unsent.
tercet_status tercet_buffer_release(tercet_buffer **buffer);

// Takes room for a message of `len` bytes. After a failure `claim` is unchanged. A publisher has one
// claim at a time, and sends nothing else meanwhile. A concurrent one has up to 256, which are
// delivered in the order in which they were taken.
tercet_status tercet_publisher_claim(tercet_publisher *publisher,
                                     size_t len,
                                     int64_t timeout_ns,
                                     tercet_claim *claim);

// Like `tercet_publisher_claim`, with a tag that travels beside the message.
tercet_status tercet_publisher_claim_tagged(tercet_publisher *publisher,
                                            size_t len,
                                            uint64_t tag,
                                            int64_t timeout_ns,
                                            tercet_claim *claim);

// Sends a claim's first `len` bytes, which must not be touched again. It never waits. The optional
// `position` receives the message's place in the stream.
tercet_status tercet_publisher_commit(tercet_publisher *publisher, tercet_claim *claim, uint64_t *position);

// Ends a claim, and sends nothing.
tercet_status tercet_publisher_abort(tercet_publisher *publisher, tercet_claim *claim);

// Gives a publisher's counters, and in `links` those of up to `capacity` of its subscribers.
tercet_status tercet_publisher_get_counters(tercet_publisher *publisher,
                                            tercet_publisher_counters *counters,
                                            tercet_link_counters *links,
                                            size_t capacity);

// Gives a publisher's topic, and the id that subscribers see as its messages' origin.
tercet_status tercet_publisher_identity(tercet_publisher *publisher, tercet_identity *identity);

// Opens the events that tell what becomes of a publisher's subscribers.
tercet_status tercet_publisher_events(tercet_publisher *publisher, tercet_events **events);

// Begins a message whose length is unknown or unbounded. The publisher, which must not be concurrent,
// sends nothing else until it is finished or aborted. The optional `tag` and the timeout hold for each fragment.
tercet_status tercet_fragments_begin(tercet_publisher *publisher, const uint64_t *tag, int64_t timeout_ns);

// Adds bytes to the message. The optional `written` receives how many were taken, also after a
// failure, when the call can be repeated with the rest.
tercet_status tercet_fragments_write(tercet_publisher *publisher, const void *data, size_t len, size_t *written);

// Sends what was written so far as a fragment. The message goes on.
tercet_status tercet_fragments_flush(tercet_publisher *publisher);

// Completes the message. After a failure the call can be repeated. `position` is optional.
tercet_status tercet_fragments_finish(tercet_publisher *publisher, uint64_t *position);

// Gives up the message, which is never delivered as whole.
tercet_status tercet_fragments_abort(tercet_publisher *publisher);

// Where peers meet by default: `TERCET_DIR`, or a directory of this user's. `size` receives the
// room that it needs with its NUL, and it is stored only if `capacity` is at least that.
tercet_status tercet_default_dir(char *dir, size_t capacity, size_t *size);

// The cause and remedy of the last failure on this thread. Never NULL, and valid until the thread
// calls this function again.
const char *tercet_last_error(void);

// A few words for a status, which stay valid. Never NULL.
const char *tercet_status_text(tercet_status status);

// Opens a subscriber on a topic of 1 to 200 bytes. From then on it gets each message that is sent.
// `settings` is optional.
tercet_status tercet_subscriber_open(const char *topic,
                                     const tercet_subscriber_settings *settings,
                                     tercet_subscriber **subscriber);

// Closes a subscriber, and releases the message that it has lent. Held messages stay valid.
// Inside a poll's handler it gives TERCET_BUSY.
tercet_status tercet_subscriber_close(tercet_subscriber **subscriber);

// Waits until a message or an error is ready, and takes nothing.
tercet_status tercet_subscriber_wait(tercet_subscriber *subscriber, int64_t timeout_ns);

// Gives a subscriber's counters.
tercet_status tercet_subscriber_get_counters(tercet_subscriber *subscriber, tercet_subscriber_counters *counters);

// Gives up to `capacity` of the publishers that are linked or have left messages to read, and in
// `count` how many there are.
tercet_status tercet_subscriber_publishers(tercet_subscriber *subscriber,
                                           tercet_peer *peers,
                                           size_t capacity,
                                           size_t *count);

// Gives a subscriber's topic, and the id by which publishers know it.
tercet_status tercet_subscriber_identity(tercet_subscriber *subscriber, tercet_identity *identity);

// Opens the events that tell what becomes of a subscriber's publishers. TERCET_EVENT_LEFT comes when
// a call that receives or waits finds that publisher's end.
tercet_status tercet_subscriber_events(tercet_subscriber *subscriber, tercet_events **events);

// The subscriber as something to wait on, valid while it is. NULL for NULL. It is ready while a
// message or an error is, and while it has lent a message.
tercet_waitable *tercet_subscriber_waitable(tercet_subscriber *subscriber);

// Ends the borrow of a message.
tercet_status tercet_message_release(tercet_subscriber *subscriber, const tercet_message *message);

// Tells a borrowed message's origin, position, tag and so on.
tercet_status tercet_message_get_info(tercet_subscriber *subscriber,
                                      const tercet_message *message,
                                      tercet_message_info *info);

// Ends the borrow of a message, and keeps it. A small one is copied. A large one is not, and counts
// towards `max_held` until it is released.
tercet_status tercet_message_hold(tercet_subscriber *subscriber,
                                  const tercet_message *message,
                                  tercet_held **held);

// Like `tercet_message_hold`, but it always copies, so it does not count towards `max_held`.
tercet_status tercet_message_hold_copy(tercet_subscriber *subscriber,
                                       const tercet_message *message,
                                       tercet_held **held);

// Gives a held message's bytes, which do not change until it is released.
tercet_status tercet_held_bytes(const tercet_held *held, tercet_bytes *bytes);

// Tells a held message's origin, position, tag and so on.
tercet_status tercet_held_get_info(const tercet_held *held, tercet_message_info *info);

// Lets go of a held message.
tercet_status tercet_held_release(tercet_held **held);

// Borrows the next message. A subscriber lends one at a time: if `message` is still the previous one,
// that is released first, and if another is still borrowed, the result is TERCET_BUSY. After a failure
// the fields of `message` are zero.
tercet_status tercet_subscriber_recv(tercet_subscriber *subscriber, int64_t timeout_ns, tercet_message *message);

// Hands `handler` the messages that are ready, up to `limit`, and waits for none. The optional `count`
// receives how many. Each is released when the handler returns, unless it was held. The handler may
// call only the `tercet_message_` functions on this subscriber.
tercet_status tercet_subscriber_poll(tercet_subscriber *subscriber,
                                     size_t limit,
                                     void (*handler)(void *context, const tercet_message *message),
                                     void *context,
                                     size_t *count);

// Like `tercet_subscriber_poll`, but `handler` can stop it, or leave a message for next time, which is
// not counted. It cannot hold or release a message. An unknown result leaves the message, and is an error.
tercet_status tercet_subscriber_poll_controlled(tercet_subscriber *subscriber,
                                                size_t limit,
                                                tercet_flow (*handler)(void *context, const tercet_message *message),
                                                void *context,
                                                size_t *count);

// Opens an empty wait set, which waits in the given way.
tercet_status tercet_wait_set_open(tercet_idle idle, tercet_wait_set **set);

// Closes a wait set. Its members stay open.
tercet_status tercet_wait_set_close(tercet_wait_set **set);

// Adds a member, which can be in one set at a time. Keys count up from 0, and none is used twice.
tercet_status tercet_wait_set_insert(tercet_wait_set *set, tercet_waitable *waitable, uint64_t *key);

// Takes a member out. It stays open.
tercet_status tercet_wait_set_remove(tercet_wait_set *set, uint64_t key);

// Waits until a member is ready, and gives its key. One that stays ready is named again after the others.
tercet_status tercet_wait_set_wait(tercet_wait_set *set, int64_t timeout_ns, uint64_t *key);

// Tells whether there is something to do. It makes no system call while nothing changes.
tercet_status tercet_waitable_is_ready(tercet_waitable *waitable, bool *is_ready);

// To be called before each sleep on the descriptor. If `is_ready` comes back true, do not sleep.
tercet_status tercet_waitable_arm(tercet_waitable *waitable, bool *is_ready);

// Gives a file descriptor, or on Windows a HANDLE, that is signalled after `tercet_waitable_arm` when
// there may be something to do. It stays the same. Only wait on it: do not read or close it.
tercet_status tercet_waitable_descriptor(tercet_waitable *waitable, ptrdiff_t *descriptor);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TERCET_H */
