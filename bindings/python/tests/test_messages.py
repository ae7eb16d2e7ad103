import array
import ctypes
import gc
import pickle

import numpy as np
import pytest
from support import LARGE, PATIENCE, fill, in_thread, pattern, wait_until

import tercet
from tercet import Publisher, Subscriber


@pytest.mark.parametrize("size", [0, 1, 63, 64, 65, 4096, (128 << 10), (128 << 10) + 1, 20_000_000])
def test_a_message_of_any_size_arrives_byte_for_byte(publisher: Publisher, subscriber: Subscriber, size: int) -> None:
    publisher.send(pattern(size, size))
    message = subscriber.recv(PATIENCE)
    assert bytes(message) == pattern(size, size)
    assert (len(message), message.is_shared) == (size, size > 128 << 10)
    assert size == 0 or np.frombuffer(message, np.uint8).ctypes.data % 8 == 0


GRID = np.arange(600_000, dtype=np.float32).reshape(1000, 600)
BUFFERS = {
    "bytearray": bytearray(b"abc"),
    "array": array.array("i", [1, 2, 3]),
    "ctypes": (ctypes.c_double * 3)(1, 2, 3),
    "strided memoryview": memoryview(b"abcdef")[::2],
    "matrix": GRID,
    "transposed": GRID.T,
    "cropped": GRID[10:20, 5:50:3],
    "reversed": GRID[::-1],
    "broadcast": np.broadcast_to(np.uint16(7), (3, 4)),
    "no dimensions": np.array(1.5),
    "empty": GRID[:0],
    "field named O": np.ones(2, [("O", "i4"), ("x", "f8")]),
}


@pytest.mark.parametrize("kind", BUFFERS)
def test_any_buffer_is_sent_as_its_tobytes(publisher: Publisher, subscriber: Subscriber, kind: str) -> None:
    publisher.send(BUFFERS[kind])
    assert bytes(subscriber.recv(PATIENCE)) == memoryview(BUFFERS[kind]).tobytes()


@pytest.mark.parametrize(
    ("bad", "hint"),
    [
        ("text", "encode"),
        (5, "bytes-like"),
        (None, "bytes-like"),
        ([1, 2], "bytes-like"),
        (np.array([object()]), "addresses"),
        (np.zeros(1, [("x", "O")]), "addresses"),
    ],
)
def test_what_is_not_bytes_is_refused_and_nothing_is_sent(publisher: Publisher, bad: object, hint: str) -> None:
    with pytest.raises(TypeError, match=hint):
        publisher.send(bad)
    for send in (publisher.send_batch, publisher.send_vectored):
        with pytest.raises(TypeError, match=hint):
            send([b"fine", bad])
    assert publisher.counters().messages == 0


def test_a_message_acts_like_read_only_bytes(publisher: Publisher, subscriber: Subscriber) -> None:
    publisher.send("größe".encode())
    message = subscriber.recv(PATIENCE)
    assert message == "größe".encode()
    assert message != b"other"
    assert message != "größe"
    assert (message.decode(), message[0], message[-1], message[:2]) == ("größe", ord("g"), ord("e"), b"gr")
    assert b"gr" in message
    assert list(message) == list("größe".encode())
    assert pickle.loads(pickle.dumps(message)) == "größe".encode()
    assert memoryview(message).readonly
    with pytest.raises(ValueError, match="WRITEABLE"):
        np.frombuffer(message, np.uint8).setflags(write=True)


def test_a_message_tells_its_origin_and_tag(publisher: Publisher, subscriber: Subscriber) -> None:
    publisher.send_vectored([b"head", np.frombuffer(b"body", np.uint8)], tag=2**64 - 1)
    publisher.send(b"plain")
    tagged, plain = subscriber.recv(PATIENCE), subscriber.recv(PATIENCE)
    assert (tagged, tagged.tag, plain.tag) == (b"headbody", 2**64 - 1, None)
    assert (tagged.origin.id, tagged.origin.name) == (publisher.id, "source")
    assert tagged.position < plain.position == publisher.counters().position


def test_a_received_message_can_be_sent_on(publisher: Publisher, subscriber: Subscriber) -> None:
    publisher.send(pattern(1, LARGE))
    publisher.send(subscriber.recv(PATIENCE))
    assert subscriber.recv(PATIENCE) == pattern(1, LARGE)


@pytest.mark.parametrize("size", [32, 1000, LARGE])
def test_numpy_views_outlive_their_message_subscriber_and_publisher(size: int) -> None:
    subscriber, publisher = Subscriber("views"), Publisher("views")
    publisher.send_batch([pattern(0, size), pattern(1, size)])
    views = [np.frombuffer(subscriber.recv(), np.uint8), np.ndarray(size, np.uint8, buffer=subscriber.recv())]
    with Subscriber("views") as other:
        subscriber.close()
        for _ in range(20):
            publisher.send(bytes(size))
            other.recv(PATIENCE)
    publisher.close()
    del subscriber, publisher, other
    gc.collect()
    assert [view.tobytes() for view in views] == [pattern(0, size), pattern(1, size)]


def test_a_large_message_goes_back_with_its_last_view(publisher: Publisher, subscriber: Subscriber) -> None:
    publisher.send(bytes(LARGE))
    view = memoryview(subscriber.recv(PATIENCE))
    assert publisher.counters().subscribers[0].held_blocks == 1
    del view
    wait_until(lambda: publisher.counters().heap_used == 0)


@pytest.mark.parametrize(
    ("size", "max_held", "heap_len", "shared"),
    [(100, 8, None, 0), (LARGE, 8, None, 7), (LARGE, 1, None, 0), (LARGE, 8, 3 * LARGE, 1), (LARGE, 8, LARGE, 0)],
)
def test_all_messages_can_be_kept(size: int, max_held: int, heap_len: int | None, shared: int) -> None:
    def send() -> None:
        with Publisher("kept", heap_len=heap_len) as publisher:
            for number in range(30):
                publisher.send(pattern(number, size), timeout=PATIENCE)

    with Subscriber("kept", max_held=max_held) as subscriber:
        sending = in_thread(send)
        messages = list(subscriber)
    sending.result(PATIENCE)
    assert messages == [pattern(number, size) for number in range(30)]
    assert sum(message.is_shared for message in messages) == shared


def test_a_kept_message_does_not_shut_out_one_that_needs_most_of_the_heap(subscriber: Subscriber) -> None:
    sent = [pattern(0, 3 * LARGE), pattern(1, 8 * LARGE)]

    def send() -> None:
        with Publisher("topic", heap_len=10 * LARGE) as publisher:
            publisher.send_batch(sent, timeout=PATIENCE)

    sending = in_thread(send)
    assert list(subscriber) == sent
    sending.result(PATIENCE)


def test_a_refused_message_is_tried_once(publisher: Publisher, subscriber: Subscriber) -> None:
    while publisher.try_send(bytes(1000)):
        pass
    assert publisher.counters().back_pressured == 1


def test_a_generator_may_use_one_buffer_for_all_its_items(publisher: Publisher, subscriber: Subscriber) -> None:
    def refill(buffer: bytearray) -> object:
        for buffer[:] in (b"one", b"two"):
            yield buffer

    publisher.send_batch(refill(bytearray(3)))
    publisher.send_vectored(refill(bytearray(3)))
    assert [subscriber.recv(PATIENCE) for _ in range(3)] == [b"one", b"two", b"onetwo"]


def test_iteration_ends_after_a_publisher_that_sent_nothing_and_goes_on_with_the_next(subscriber: Subscriber) -> None:
    assert not subscriber.at_end
    Publisher("topic").close()
    assert list(subscriber) == []
    Publisher("topic").send(b"again")
    assert subscriber.wait(PATIENCE)
    assert list(subscriber) == [b"again"]


def test_batches_keep_their_order_through_back_pressure(publisher: Publisher, subscriber: Subscriber) -> None:
    sent = [pattern(number, LARGE if number % 250 == 0 else 2000) for number in range(5000)]
    sending, received = in_thread(lambda: publisher.send_batch(iter(sent))), []
    while len(received) < len(sent):
        batch = subscriber.recv_batch(100, PATIENCE)
        assert 1 <= len(batch) <= 100
        received += batch
    sending.result(PATIENCE)
    assert received == sent


def test_a_batch_that_times_out_tells_how_many_were_sent(publisher: Publisher, subscriber: Subscriber) -> None:
    with pytest.raises(TimeoutError) as caught:
        publisher.send_batch([bytes(LARGE)] * 10, timeout=0.01)
    assert caught.value.sent == len(subscriber.recv_batch(timeout=PATIENCE)) == 4


def test_a_latest_subscriber_counts_what_it_missed() -> None:
    with Subscriber("latest", delivery="latest") as subscriber, Publisher("latest") as publisher:
        publisher.send_batch(b"%d" % number for number in range(100))
        message = subscriber.recv(PATIENCE)
        assert (message, message.missed, subscriber.received, subscriber.missed) == (b"99", 99, 1, 99)


def test_calls_that_may_not_wait_say_so(publisher: Publisher, subscriber: Subscriber) -> None:
    assert subscriber.try_recv() is None
    assert not subscriber.wait(0)
    for timeout in (0, 0.1):
        with pytest.raises(TimeoutError):
            subscriber.recv(timeout)
    assert fill(publisher) == 4
    with pytest.raises(TimeoutError):
        publisher.send(bytes(LARGE), timeout=0.01)
    with pytest.raises(TimeoutError):
        publisher.flush(0.01)
    subscriber.recv_batch(timeout=float("inf"))
    publisher.flush(PATIENCE)


def test_a_publisher_can_fail_instead_of_waiting_for_a_subscriber() -> None:
    with Publisher("alone", fail_when_unconnected=True) as publisher, pytest.raises(BrokenPipeError):
        publisher.send(b"")


def test_a_subscriber_whose_name_was_taken_is_told() -> None:
    old = Subscriber("named", name="only")
    with Publisher("named"), Subscriber("named", name="only"), pytest.raises(tercet.ReplacedError):
        old.recv(PATIENCE)


def test_a_message_that_is_kept_too_long_calls_the_handler() -> None:
    overdue = []
    with Subscriber("slow", max_hold_time=0.05, on_overdue=overdue.append) as subscriber:
        publisher = Publisher("slow")
        publisher.send(bytes(LARGE))
        message = subscriber.recv(PATIENCE)
        wait_until(lambda: overdue)
        assert overdue[0] == message.origin
