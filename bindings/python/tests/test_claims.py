import ctypes
import gc
import io

import numpy as np
import pytest
from support import LARGE, PATIENCE, blocked_in_thread, fill, in_thread, pattern, wait_until

from tercet import Claim, ClosedError, Publisher, Subscriber

VIEWS = {
    "memoryview": memoryview,
    "slice": lambda claim: claim[1:],
    "frombuffer": lambda claim: np.frombuffer(claim, np.uint8),
    "asarray": np.asarray,
    "slice of an array": lambda claim: np.frombuffer(claim, np.uint8)[2:],
    "ndarray": lambda claim: np.ndarray(len(claim), np.uint8, buffer=memoryview(claim)),
    "ctypes": lambda claim: (ctypes.c_uint8 * 4).from_buffer(claim),
}


@pytest.mark.parametrize("size", [0, 100, LARGE])
def test_a_claim_is_filled_shortened_and_committed(publisher: Publisher, subscriber: Subscriber, size: int) -> None:
    with publisher.claim(size + 50, tag=9) as claim:
        claim.truncate(io.BytesIO(pattern(1, size)).readinto(claim))
    message = subscriber.recv(PATIENCE)
    assert (message, message.tag) == (pattern(1, size), 9)


def test_a_claim_of_nothing_is_an_empty_message(publisher: Publisher, subscriber: Subscriber) -> None:
    publisher.claim(0).commit()
    assert subscriber.recv(PATIENCE) == b""


@pytest.mark.parametrize("kind", VIEWS)
def test_a_commit_is_refused_while_a_view_is_alive(publisher: Publisher, subscriber: Subscriber, kind: str) -> None:
    claim = publisher.claim(LARGE)
    view = VIEWS[kind](claim)
    with pytest.raises(BufferError, match="del"):
        claim.commit()
    assert publisher.counters().messages == 0
    view[3] = 77
    del view
    claim.commit()
    assert 77 in subscriber.recv(PATIENCE)[:8]


def test_an_array_that_would_keep_no_view_is_refused(publisher: Publisher) -> None:
    with pytest.raises(BufferError, match="frombuffer"):
        np.ndarray(8, np.uint8, buffer=publisher.claim(8))


def test_a_claim_cannot_be_used_after_its_commit(publisher: Publisher) -> None:
    claim = publisher.claim(LARGE)
    claim.commit()
    uses = [claim.commit, claim.__enter__, lambda: memoryview(claim), lambda: publisher.send(claim)]
    for use in [*uses, lambda: claim.__setitem__(0, 1), lambda: claim.truncate(0)]:
        with pytest.raises(ValueError, match="was committed"):
            use()
    assert publisher.counters().messages == 1


def test_a_claim_that_is_dropped_or_whose_block_raises_sends_nothing(publisher: Publisher) -> None:
    publisher.claim(LARGE)
    with pytest.raises(ZeroDivisionError), publisher.claim(LARGE) as claim:
        claim[0] = 1 // 0
    counters = publisher.counters()
    assert (counters.messages, counters.heap_used) == (0, 0)


def test_a_view_of_a_discarded_claim_keeps_memory_of_its_own(publisher: Publisher, subscriber: Subscriber) -> None:
    claim = publisher.claim(LARGE)
    view = np.frombuffer(claim, np.uint8)
    claim.discard()
    publisher.send(bytes(LARGE))
    message = subscriber.recv(PATIENCE)
    publisher.close()
    del claim
    gc.collect()
    view[:] = 5
    assert (message, view.sum()) == (bytes(LARGE), 5 * LARGE)


def test_a_claim_outlives_its_publisher_but_cannot_be_committed(publisher: Publisher) -> None:
    claim = publisher.claim(LARGE)
    publisher.close()
    claim[-3:] = b"end"
    with pytest.raises(ClosedError):
        claim.commit()
    assert claim[-3:] == b"end"


def test_open_claims_hold_nothing_up_and_arrive_as_committed(publisher: Publisher, subscriber: Subscriber) -> None:
    claims = [publisher.claim(LARGE) for _ in range(6)]
    fillers = [in_thread(lambda n=n: claims[n].__setitem__(slice(None), pattern(n, LARGE))) for n in range(6)]
    publisher.send(b"first")
    assert subscriber.recv(PATIENCE) == b"first"
    for number in (4, 0, 5, 2, 1, 3):
        fillers[number].result(PATIENCE)
        claims[number].commit()
        assert subscriber.recv(PATIENCE) == pattern(number, LARGE)


def is_open(claim: Claim) -> bool:
    try:
        len(claim)
    except ValueError:
        return False
    return True


def test_a_commit_that_waits_lends_no_view_and_can_be_repeated(publisher: Publisher, subscriber: Subscriber) -> None:
    count, claim = fill(publisher), publisher.claim(LARGE)
    claim[:] = pattern(2, LARGE)
    with pytest.raises(TimeoutError):
        claim.commit(0.01)
    assert not publisher.try_send(claim)
    committing = blocked_in_thread(claim.commit)
    wait_until(lambda: not is_open(claim))
    with pytest.raises(ValueError, match="being committed"):
        memoryview(claim)
    assert [subscriber.recv(PATIENCE) for _ in range(count + 1)][-1] == pattern(2, LARGE)
    committing.result(PATIENCE)
