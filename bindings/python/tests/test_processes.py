import gc
import multiprocessing
from collections.abc import Callable

import numpy as np
import pytest
from support import LARGE, PATIENCE, blocked_in_thread, pattern, posix_only, script

from tercet import ForkedError, Publisher, Subscriber, WaitSet

SIZES = [0, 32, 5000, LARGE] * 10


def echo() -> None:
    with Subscriber("topic") as requests, Publisher("replies") as replies:
        for request in requests:
            replies.send(request)


def run_forked(work: Callable[[], None]) -> None:
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_child_process_opens_handles_of_its_own(method: str) -> None:
    with Subscriber("replies") as replies, Publisher("topic") as requests:
        child = multiprocessing.get_context(method).Process(target=echo)
        child.start()
        for seed, size in enumerate(SIZES):
            requests.send(pattern(seed, size), timeout=PATIENCE)
            reply = replies.recv(PATIENCE)
            assert (reply, reply.origin.pid) == (pattern(seed, size), child.pid)
    child.join(PATIENCE)
    assert child.exitcode == 0


@posix_only
def test_inherited_handles_raise_and_leave_the_parent_alone(publisher: Publisher, subscriber: Subscriber) -> None:
    events, waiting = publisher.events(), blocked_in_thread(subscriber.recv)
    gathering = blocked_in_thread(lambda: publisher.wait_for_subscribers(2))
    kept = [WaitSet([events])]

    def child() -> None:
        calls = [lambda: publisher.send(b"child"), lambda: publisher.claim(1), publisher.counters, publisher.fileno]
        for call in [*calls, subscriber.recv, subscriber.publishers, subscriber.arm, events.recv, kept[0].wait]:
            with pytest.raises(ForkedError, match="parent"):
                call()
        publisher.close()
        subscriber.close()
        kept.clear()

    run_forked(child)
    publisher.send(b"parent")
    assert waiting.result(PATIENCE) == b"parent"
    assert [events.recv(PATIENCE).kind, events.try_recv(), gathering.done()] == ["joined", None, False]


@posix_only
def test_inherited_messages_claims_and_views_harm_nobody(publisher: Publisher, subscriber: Subscriber) -> None:
    publisher.send_batch([b"small", pattern(1, LARGE)])
    kept = {"small": subscriber.recv(PATIENCE), "large": subscriber.recv(PATIENCE), "claim": publisher.claim(LARGE)}
    kept["claim"][:] = pattern(2, LARGE)
    kept["writable"], kept["readable"] = (np.frombuffer(kept[name], np.uint8) for name in ("claim", "large"))

    def child() -> None:
        assert (kept["small"], kept["readable"].tobytes()) == (b"small", pattern(1, LARGE))
        kept["writable"][:] = 1
        for call in (kept["claim"].commit, lambda: memoryview(kept["claim"]), lambda: bytes(kept["large"])):
            with pytest.raises(ForkedError):
                call()
        kept.clear()
        gc.collect()

    run_forked(child)
    del kept["writable"]
    kept["claim"].commit()
    assert (kept["large"], subscriber.recv(PATIENCE)) == (pattern(1, LARGE), pattern(2, LARGE))


def test_a_killed_publisher_delivers_what_it_committed_and_is_reported(subscriber: Subscriber) -> None:
    source = """
        publisher = tercet.Publisher("topic", name="doomed")
        publisher.send(b"committed")
        claim = publisher.claim(1 << 20)
        print("ready")
        publisher.wait_for_subscribers(2)
    """
    events = subscriber.events()
    with script(source) as process:
        assert process.stdout.readline() == "ready\n"
    assert list(subscriber) == [b"committed"]
    subscriber.close()
    fates = [(event.kind, event.peer.name) for event in events if event.kind in ("joined", "left", "crashed")]
    assert fates == [("joined", "doomed"), ("crashed", "doomed")]
