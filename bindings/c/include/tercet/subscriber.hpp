// The subscriber and its settings.
#pragma once

#include <exception>
#include <functional>
#include <vector>

#include "events.hpp"
#include "message.hpp"

namespace tercet {

/// What a controlled poll does after a message. See tercet_flow.
enum class Flow { Continue = TERCET_FLOW_CONTINUE, Stop = TERCET_FLOW_STOP, Leave = TERCET_FLOW_LEAVE };

class Subscriber;

/// Settings for a subscriber. See tercet_subscriber_settings.
class SubscriberBuilder : public detail::Builder<SubscriberBuilder, tercet_subscriber_settings> {
public:
    using Builder::Builder;
    using OverdueHandler = std::function<void(const Peer& origin)>;

    SubscriberBuilder& max_held(std::size_t count) { return set_count(settings_.max_held, count, "max_held"); }
    SubscriberBuilder& max_hold_time(Duration time) { return set(settings_.max_hold_time_ns, time.ns()); }
    /// Runs on a thread of its own, instead of an abort. It must not throw.
    SubscriberBuilder& on_overdue(OverdueHandler handler) { return set(on_overdue_, std::move(handler)); }
    SubscriberBuilder& attach_timeout(Duration time) { return set(settings_.attach_timeout_ns, time.ns()); }
    SubscriberBuilder& fragments_in_pieces(bool pieces = true) { return set(settings_.fragments_in_pieces, pieces); }
    SubscriberBuilder& max_assembled_len(std::size_t bytes) {
        return set_count(settings_.max_assembled_len, bytes, "max_assembled_len");
    }

    inline Subscriber open() const;

private:
    friend class Subscriber;

    detail::Unique<tercet_subscriber, tercet_subscriber_close> open_raw() const {
        const char* name = topic();
        auto chosen = settings();
        if (on_overdue_) {
            chosen.context = new OverdueHandler(on_overdue_);
            chosen.free_context = [](void* handler) noexcept { delete static_cast<OverdueHandler*>(handler); };
            chosen.on_overdue = [](void* handler, const tercet_peer* origin) noexcept {
                (*static_cast<OverdueHandler*>(handler))(Peer(*origin));
            };
        }
        tercet_subscriber* raw = nullptr;
        detail::check(tercet_subscriber_open(name, &chosen, &raw));
        return detail::Unique<tercet_subscriber, tercet_subscriber_close>(raw);
    }

    OverdueHandler on_overdue_;
};

/// Receives the messages of all publishers on a topic, on one thread at a time.
class Subscriber : public Waitable<Subscriber> {
public:
    /// Opens a lossless subscriber on a topic of 1 to 200 bytes. From then on it gets each message.
    explicit Subscriber(std::string_view topic) : Subscriber(builder(topic)) {}
    explicit Subscriber(const SubscriberBuilder& settings) : handle_(settings.open_raw()) {}

    static SubscriberBuilder builder(std::string_view topic) { return SubscriberBuilder(topic); }

    /// Borrows the next message. The previous one must have been destroyed, released or held.
    Message recv() {
        tercet_message message{};
        auto handle = handle_.share();
        tercet_subscriber* const subscriber = handle.get();
        detail::check(tercet_subscriber_recv(subscriber, TERCET_FOREVER, &message));
        return Message(subscriber, message, std::move(handle));
    }
    Result<Message> try_recv() { return receive(TERCET_NO_WAIT); }
    Result<Message> recv_timeout(Duration timeout) { return receive(timeout.ns()); }

    /// Calls `handler(Message&)` for the messages that are ready, up to `limit`, and gives their count. It
    /// waits for none. To keep a message, hold it. If the handler throws, only that message has been taken.
    template <class Handler>
    std::size_t poll(std::size_t limit, Handler&& handler) {
        std::size_t count = 0;
        for (; count < limit; ++count) {
            auto message = try_recv();
            if (!message) break;
            handler(*message);
        }
        return count;
    }

    /// Like poll, but `handler(const Message&)` returns a Flow. A message that it leaves is not counted.
    template <class Handler>
    std::size_t poll_controlled(std::size_t limit, Handler&& handler) {
        struct Call {
            Handler& handler;
            // The handler may close the subscriber.
            detail::SubscriberHandle subscriber;
            std::exception_ptr thrown;
        } call{handler, handle_.share(), nullptr};
        const auto forward = [](void* context, const tercet_message* shown) noexcept {
            auto& current = *static_cast<Call*>(context);
            try {
                const Message message(current.subscriber.get(), *shown, {});
                return static_cast<tercet_flow>(Flow{current.handler(message)});
            } catch (...) {
                current.thrown = std::current_exception();
                return TERCET_FLOW_STOP;
            }
        };
        std::size_t count = 0;
        const Status status = tercet_subscriber_poll_controlled(raw(), limit, forward, &call, &count);
        if (call.thrown) std::rethrow_exception(call.thrown);
        detail::check(status);
        return count;
    }

    /// Waits until a message or an error is ready, and takes nothing.
    void wait() { detail::check(tercet_subscriber_wait(handle_.share().get(), TERCET_FOREVER)); }
    [[nodiscard]] bool wait_timeout(Duration timeout) {
        return detail::went_through(tercet_subscriber_wait(handle_.share().get(), timeout.ns()));
    }

    std::uint64_t received() const { return counters().received; }
    std::uint64_t missed() const { return counters().missed; }
    /// How many publishers have left and were read to their end.
    std::uint64_t departures() const { return counters().departures; }

    /// Those that are linked, or have left messages to read.
    std::vector<Peer> publishers() const {
        std::vector<tercet_peer> peers;
        std::size_t count = 0;
        do {
            peers.resize(count);
            detail::check(tercet_subscriber_publishers(raw(), peers.data(), peers.size(), &count));
        } while (count > peers.size());
        return std::vector<Peer>(peers.data(), peers.data() + count);
    }

    Events events() const {
        tercet_events* events = nullptr;
        detail::check(tercet_subscriber_events(raw(), &events));
        return Events(events);
    }

    std::uint64_t id() const { return identity().id; }
    std::string topic() const { return identity().topic; }

    /// Closes it, once the message that it has lent has ended.
    void close() noexcept { handle_ = {}; }

    /// The C library's handle, which stays this object's.
    tercet_subscriber* raw() const noexcept { return handle_.get(); }
    tercet_waitable* waitable() const noexcept { return tercet_subscriber_waitable(raw()); }

private:
    Result<Message> receive(std::int64_t timeout_ns) {
        tercet_message message{};
        auto handle = handle_.share();
        tercet_subscriber* const subscriber = handle.get();
        return detail::result(tercet_subscriber_recv(subscriber, timeout_ns, &message),
                              [&] { return Message(subscriber, message, std::move(handle)); });
    }

    tercet_subscriber_counters counters() const {
        tercet_subscriber_counters counters;
        detail::check(tercet_subscriber_get_counters(raw(), &counters));
        return counters;
    }

    tercet_identity identity() const {
        tercet_identity identity;
        detail::check(tercet_subscriber_identity(raw(), &identity));
        return identity;
    }

    detail::SubscriberHandle handle_;
};

Subscriber SubscriberBuilder::open() const { return Subscriber(*this); }

}  // namespace tercet
