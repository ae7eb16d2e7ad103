import signal
import struct
import sys
import threading
import time

import pytest
from support import LARGE, PATIENCE, blocked_in_thread, fill, in_thread, posix_only, script, wait_until

from tercet import ClosedError, Publisher, Subscriber

WAITS = {
    "recv": "tercet.Subscriber('quiet').recv",
    "iteration": "tercet.Subscriber('quiet').__next__",
    "send": "functools.partial(tercet.Publisher('quiet').send, b'x')",
    "subscribers": "tercet.Publisher('quiet').wait_for_subscribers",
    "events": "(keep := tercet.Subscriber('quiet')).events().recv",
    "wait set": "tercet.WaitSet([tercet.Subscriber('quiet')]).wait",
}


@posix_only
@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_lets_a_worker_run_and_obeys_ctrl_c(wait: str) -> None:
    # The worker gets no turn unless the wait lets go of the GIL. Other programs can only lengthen
    # a delay, so the least of several is the wait's own.
    source = f"""
        import functools, os, signal, sys, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.setswitchinterval(1000)
        wait, go, delays = {WAITS[wait]}, threading.Semaphore(0), []
        def work():
            global pressed
            while go.acquire():
                sum(range(10_000))
                pressed = time.monotonic()
                os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=work, daemon=True).start()
        while len(delays) < 50 and min(delays, default=1) >= 0.1:
            try:
                go.release()
                wait()
            except KeyboardInterrupt:
                delays.append(time.monotonic() - pressed)
        print(min(delays))
    """
    with script(source) as process:
        assert float(process.communicate(timeout=PATIENCE)[0]) < 0.1


@posix_only
def test_ctrl_c_ends_the_listing_of_a_steady_stream() -> None:
    source = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            list(tercet.Subscriber("steady"))
        except KeyboardInterrupt:
            pass
    """
    with Publisher("steady") as publisher, script(source) as process:
        publisher.send(b"first", timeout=PATIENCE)
        publisher.flush(PATIENCE)
        process.send_signal(signal.SIGINT)
        wait_until(lambda: not publisher.try_send(b"more") and process.poll() is not None)
        assert process.returncode == 0


def test_a_waiting_thread_takes_next_to_no_time_from_others(subscriber: Subscriber) -> None:
    began = time.thread_time()
    with pytest.raises(TimeoutError):
        subscriber.recv(0.5)
    assert time.thread_time() - began < 0.025


def test_calls_that_need_not_wait_keep_the_gil(publisher: Publisher, subscriber: Subscriber) -> None:
    publisher.send(b"link")
    subscriber.recv(PATIENCE)
    interval, go = sys.getswitchinterval(), threading.Event()
    sys.setswitchinterval(1000)
    try:
        rival = in_thread(go.wait)
        go.set()
        for _ in range(20_000):
            publisher.send(b"x")
            subscriber.recv()
        assert not rival.done()
    finally:
        sys.setswitchinterval(interval)


@posix_only
def test_a_signal_handler_can_use_the_handle_that_is_waiting(publisher: Publisher, subscriber: Subscriber) -> None:
    before = signal.signal(signal.SIGALRM, lambda *_: subscriber.close())
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(ClosedError):
            subscriber.recv(PATIENCE)
    finally:
        signal.signal(signal.SIGALRM, before)


def test_close_from_another_thread_ends_each_receiving_wait(publisher: Publisher, subscriber: Subscriber) -> None:
    events = subscriber.events()
    assert events.recv(PATIENCE).kind == "joined"
    # An iteration that begins after the close raises instead.
    iteration = blocked_in_thread(lambda: list(subscriber))
    publisher.send(b"begun")
    wait_until(lambda: subscriber.received == 1)
    waits = [blocked_in_thread(wait) for wait in (subscriber.recv, subscriber.recv_batch, subscriber.wait, events.recv)]
    assert (subscriber.received, len(subscriber.publishers()), subscriber.try_recv()) == (1, 1, None)
    subscriber.close()
    assert [type(wait.exception(PATIENCE)) for wait in waits] == [ClosedError] * 4
    assert iteration.result(PATIENCE) == [b"begun"]


def test_close_from_another_thread_ends_each_sending_wait(publisher: Publisher, subscriber: Subscriber) -> None:
    count = fill(publisher)
    calls = [lambda: publisher.send(bytes(LARGE)), publisher.claim(LARGE).commit, publisher.flush]
    waits = [blocked_in_thread(call) for call in calls]
    publisher.close()
    assert [type(wait.exception(PATIENCE)) for wait in waits] == [ClosedError] * 3
    assert len(list(subscriber)) == count


def test_threads_share_a_publisher_and_a_subscriber(subscriber: Subscriber) -> None:
    def message(thread: int, number: int) -> bytes:
        return struct.pack("II", thread, number) * (LARGE // 8 if number % 500 == 0 else 100)

    def send(thread: int) -> None:
        for number in range(2000):
            publisher.send(message(thread, number))

    def receive() -> list[tuple[int, ...]]:
        seen = []
        for received in subscriber:
            seen.append(struct.unpack_from("II", received))
            assert received == message(*seen[-1])
        return seen

    with Publisher("topic", term_len=64 << 10) as publisher:
        receivers = [in_thread(receive) for _ in range(3)]
        for sender in [in_thread(lambda thread=thread: send(thread)) for thread in range(4)]:
            sender.result(2 * PATIENCE)
    shares = [receiver.result(PATIENCE) for receiver in receivers]
    assert sorted(key for share in shares for key in share) == [(t, n) for t in range(4) for n in range(2000)]
    for share in shares:
        assert sorted(share, key=lambda key: key[0]) == sorted(share)


def test_the_interpreter_exits_cleanly_while_threads_wait() -> None:
    source = """
        import threading, time
        threading.Thread(target=tercet.Subscriber("one").recv, daemon=True).start()
        threading.Thread(target=tercet.Publisher("two").send, args=[b"x"], daemon=True).start()
        class Slow:
            def __del__(self, sleep=time.sleep): sleep(0.2)
        slow = Slow()
    """
    with script(source) as process:
        assert process.wait(PATIENCE) == 0
