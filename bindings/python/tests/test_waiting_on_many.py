import asyncio
import select
import time

import pytest
from support import LARGE, PATIENCE, blocked_in_thread, fill, pattern, posix_only, wait_until

from tercet import ClosedError, NotConnectedError, Publisher, Subscriber, WaitSet


async def asleep(*coroutines: object) -> list[asyncio.Task[object]]:
    tasks = [asyncio.ensure_future(asyncio.wait_for(coroutine, PATIENCE)) for coroutine in coroutines]
    done, _ = await asyncio.wait(tasks, timeout=0.05)
    assert not done
    return tasks


async def collect(source: object) -> list[object]:
    return [item async for item in source]


@posix_only
def test_descriptors_work_with_select(publisher: Publisher, subscriber: Subscriber) -> None:
    assert not subscriber.arm()
    fill(publisher)
    assert select.select([subscriber], [], [], PATIENCE)[0] == [subscriber]
    assert (subscriber.arm(), publisher.arm()) == (True, False)
    subscriber.recv()
    assert select.select([publisher], [], [], PATIENCE)[0] == [publisher]
    assert publisher.arm()


def test_a_wait_set_gives_the_member_that_is_ready(publisher: Publisher, subscriber: Subscriber) -> None:
    with Subscriber("other") as other:
        events = other.events()
        members = WaitSet([publisher, subscriber, other, events, other])
        assert (len(members), members.wait(0)) == (4, None)
        waiting = blocked_in_thread(members.wait)
        fill(publisher)
        assert waiting.result(PATIENCE) is subscriber
        members.remove(subscriber)
        assert members.wait(0.01) is None
        subscriber.recv()
        assert members.wait(PATIENCE) is publisher
        with Publisher("other"):
            assert members.wait(PATIENCE) is events
        with pytest.raises(KeyError):
            members.remove(subscriber)
        with pytest.raises(TypeError, match="Subscriber"):
            members.add(3)


def test_a_wait_set_serves_a_quiet_member_beside_a_busy_one(publisher: Publisher, subscriber: Subscriber) -> None:
    with Subscriber("quiet") as quiet, Publisher("quiet") as rare:
        wait_until(quiet.publishers)
        members = WaitSet([subscriber, quiet])
        publisher.send(b"never taken")
        assert members.wait(PATIENCE) is subscriber
        rare.send(b"rare")
        assert any(members.wait(PATIENCE) is quiet for _ in range(100_000))


def test_a_wait_set_goes_on_when_a_member_is_closed(publisher: Publisher, subscriber: Subscriber) -> None:
    doomed = Subscriber("other")
    waiting = blocked_in_thread(WaitSet([doomed, subscriber]).wait)
    doomed.close()
    publisher.send(b"x")
    assert waiting.result(PATIENCE) is subscriber


def test_tasks_of_one_loop_stream_to_each_other(subscriber: Subscriber) -> None:
    sent = [pattern(number, LARGE if number % 50 == 0 else 5000) for number in range(1000)]

    async def send(publisher: Publisher, messages: list[bytes]) -> None:
        for message in messages:
            await publisher.send_async(message)

    async def main() -> list[object]:
        receivers = await asleep(collect(subscriber), collect(subscriber))
        with Publisher("topic") as publisher:
            await asyncio.gather(send(publisher, sent[:500]), send(publisher, sent[500:]))
        return [message for share in await asyncio.gather(*receivers) for message in share]

    received = sorted(asyncio.run(asyncio.wait_for(main(), PATIENCE)), key=lambda message: message.position)
    assert sorted(map(bytes, received)) == sorted(sent)


def test_a_cancelled_receive_loses_nothing(publisher: Publisher, subscriber: Subscriber) -> None:
    async def main() -> None:
        for number in range(300):
            task = asyncio.create_task(subscriber.recv_async())
            await asyncio.sleep(0)
            publisher.send(b"%d" % number)
            for _ in range(number % 4):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            assert (subscriber.recv(PATIENCE) if task.cancelled() else task.result()) == b"%d" % number

    asyncio.run(main())


@pytest.mark.parametrize("way", ["recv", "iterate", "send"])
def test_a_stream_that_never_has_to_wait_lets_other_tasks_run(way: str) -> None:
    async def stream(publisher: Publisher, subscriber: Subscriber) -> None:
        messages, deadline = aiter(subscriber), time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if way == "send":
                await publisher.send_async(b"")
                subscriber.recv(PATIENCE)
            else:
                publisher.send(b"")
                subscriber.wait(PATIENCE)
                await (subscriber.recv_async() if way == "recv" else anext(messages))

    with Subscriber("busy") as subscriber, Publisher("busy") as publisher, pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(stream(publisher, subscriber), 0.05))


def test_close_ends_the_waits_of_tasks() -> None:
    async def main() -> list[object]:
        subscriber, publisher = Subscriber("one"), Publisher("two")
        waits = (subscriber.recv_async(), publisher.send_async(b""), collect(subscriber), collect(publisher.events()))
        tasks = await asleep(*waits)
        subscriber.close()
        await asyncio.to_thread(publisher.close)
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert [type(result) for result in asyncio.run(main())] == [ClosedError, ClosedError, list, list]


def test_an_asynchronous_send_fails_where_a_plain_one_does() -> None:
    with Publisher("alone", fail_when_unconnected=True) as publisher, pytest.raises(NotConnectedError):
        asyncio.run(asyncio.wait_for(publisher.send_async(b""), PATIENCE))
