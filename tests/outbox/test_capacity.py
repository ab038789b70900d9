"""How a worker's threads are shared."""

from unittest.mock import patch

from outbox.worker.capacity import Capacity, Queue


def queues(merchant, count, *, background=False):
    return [Queue(f"{merchant}-{n}", merchant, background) for n in range(count)]


def fill(capacity, due):
    shares = capacity.share(due)
    for queue in due:
        for _ in range(shares[queue.destination]):
            capacity.start(queue)
    return shares


def test_a_cap_grows_with_answers_and_shrinks_with_failures():
    capacity, caps, (shop,) = Capacity(), [], queues("a", 1)
    for answered in [True] * 5 + [False] * 6:
        capacity.start(shop)
        capacity.finish(shop, answered=answered)
        caps.append(capacity.share([shop])["a-0"])
    assert caps == [8, 16, 32, 32, 32, 16, 8, 4, 2, 1, 1]


def test_a_destination_that_keeps_failing_lets_others_go_first_for_a_moment():
    capacity, (down, up) = Capacity(), queues("a", 2)
    with patch("outbox.worker.capacity.time") as clock:
        clock.monotonic.return_value = 100.0
        for _ in range(3):
            assert "a-0" in capacity.share([down, up])
            capacity.start(down)
            capacity.finish(down, answered=False)
        assert capacity.share([down, up]) == {"a-1": 4}
        assert capacity.share([down]) == {"a-0": 1}
        clock.monotonic.return_value += 0.1
        assert capacity.share([down, up]) == {"a-0": 1, "a-1": 4}


def test_threads_are_shared_by_merchant_however_many_destinations_each_has(settings):
    settings.OUTBOX_CONCURRENCY = 8
    shares = Capacity().share(queues("a", 20) + queues("b", 1))
    assert shares == {"a-0": 1, "a-1": 1, "a-2": 1, "a-3": 1, "b-0": 4}


def test_a_free_thread_goes_to_the_merchant_and_then_the_destination_with_the_fewest(settings):
    settings.OUTBOX_CONCURRENCY = 8
    capacity, (a0, a1), (b0, b1) = Capacity(), queues("a", 2), queues("b", 2)
    for queue in (a0, a0, a0, a1, b0, b0, b1):
        capacity.start(queue)
    assert capacity.share([a0, a1, b0, b1]) == {"b-1": 1}


def test_a_merchant_with_nothing_in_flight_never_waits_for_a_thread():
    capacity, busy, newcomer = Capacity(), queues("a", 40), queues("b", 2)
    fill(capacity, busy)

    assert capacity.in_flight == 128
    assert fill(capacity, busy + newcomer) == {"b-0": 1}
    assert capacity.share(busy + newcomer) == {}


def test_webhooks_leave_half_of_the_threads_to_money_and_one_to_each_merchant():
    capacity, endpoints = Capacity(), queues("a", 500, background=True)
    fill(capacity, endpoints)

    assert capacity.in_flight == 64
    others = [Queue("bank", "a", False), *queues("b", 1, background=True)]
    assert capacity.share(endpoints + others) == {"bank": 4, "b-0": 1}


def test_extra_threads_are_bounded():
    crowd = [Queue(f"shop-{n}", f"merchant-{n}", False) for n in range(5000)]
    assert Capacity().share(crowd).total() == 128 + 1000
