"""What every driver must do, judged by its provider's books."""

from datetime import timedelta
from operator import sub

import pytest

from outbox.models import State
from payments.providers.contract import Balance, Status, Unknown
from tests.support.fakes.server import AFTER, BEFORE

# Each story's last operation is the one on trial: what it adds to (taken, held, paid out).
GIFT = {"debit": (5000, 0, 0), "debit cancel": (-5000, 0, 0), "debit refund": (-2000, 0, 0)}
CARD = {
    "authorize": (0, 5000, 0),
    "authorize capture": (5000, -5000, 0),
    "authorize release": (0, -5000, 0),
    "authorize capture refund": (-2000, 0, 0),
}
PAYOUT = {"payout": (0, 0, 5000)}
EFFECTS, NOTHING = GIFT | CARD | PAYOUT, (0, 0, 0)
STORIES = {"connector": EFFECTS, "stripe": CARD | PAYOUT, "payplug": CARD, "square": GIFT}
# With no key, these cannot be sent again: a person is asked instead.
UNREPEATABLE = {("payplug", "authorize"), ("payplug", "authorize capture refund")}


def for_each(wanted=lambda story: True):
    cases = [
        (name, story) for name, stories in STORIES.items() for story in stories if wanted(story)
    ]
    return pytest.mark.parametrize(("rig", "story"), cases, indirect=["rig"])


for_each_story = for_each()
for_each_opening = for_each(lambda story: " " not in story)
for_each_gift_driver = pytest.mark.parametrize("rig", ["connector", "square"], indirect=True)
for_each_card_driver = pytest.mark.parametrize(
    "rig", ["connector", "stripe", "payplug"], indirect=True
)


def stage(rig, story, *, declined=False):
    """Plays all but the last operation. Returns that one, and a way to see its effect."""
    *earlier, last = story.split()
    previous = None
    for type in earlier:
        previous = rig.done(type, of=previous)
    token = {"token": rig.tokens[last][1]} if declined else {}
    job = rig.job(last, of=previous, amount=2000 if last == "refund" else 5000, **token)
    before = rig.money()
    rig.server.requests.clear()
    return job, lambda: tuple(map(sub, rig.money(), before))


def spoiled_runs(rig, story, kinds, **how):
    """The story again and again, with each of its calls spoiled in each way."""
    job, _ = stage(rig, story, **how)
    job.attempt()
    for call in range(len(rig.server.requests)):
        for kind in kinds:
            job, effect = stage(rig, story, **how)
            fault = rig.server.spoil(kind, skip=call)
            outcome = job.finish()
            assert fault.times == 0
            said = " ".join(result.detail for result in job.results if not result.answer)
            assert not any(word in said for word in (rig.settings["secret"], job.token, "_secret_"))
            yield f"{kind} at call {call}", outcome, effect()


@for_each_story
def test_it_happens_once_and_a_look_up_finds_it(rig, story):
    job, effect = stage(rig, story)
    assert job.look_up().status is Status.ABSENT
    assert effect() == NOTHING

    assert job.attempt() == "succeeded"

    assert job.reference
    for found in job.look_up(), job.look_up(reference=""):
        assert (found.status, found.reference) == (Status.SUCCEEDED, job.reference)
    assert effect() == EFFECTS[story]


@for_each_story
def test_a_reply_spoiled_after_the_effect_moves_money_once(rig, story):
    for case, outcome, effect in spoiled_runs(rig, story, AFTER):
        assert (outcome, effect) == ("succeeded", EFFECTS[story]), case


@for_each_story
def test_a_call_lost_before_the_effect_is_made_good_or_left_to_a_person(rig, story):
    for case, outcome, effect in spoiled_runs(rig, story, BEFORE):
        certainly_unsent = case.startswith(("rate_limited", "unauthorized"))
        if outcome == "dead" and (rig.name, story) in UNREPEATABLE and not certainly_unsent:
            assert effect == NOTHING, case
        else:
            assert (outcome, effect) == ("succeeded", EFFECTS[story]), case


@for_each_opening
def test_a_decline_takes_nothing_even_when_its_reply_is_lost(rig, story):
    job, effect = stage(rig, story, declined=True)
    assert (job.attempt(), effect()) == ("declined", NOTHING)
    assert job.answer.code
    for case, outcome, effect in spoiled_runs(rig, story, ["drop_after", "empty"], declined=True):
        assert (outcome, effect) == ("declined", NOTHING), case


@for_each_story
def test_a_request_that_arrives_after_its_retry_moves_no_more(rig, story):
    job, _ = stage(rig, story)
    job.attempt()
    last_call = len(rig.server.requests) - 1
    job, effect = stage(rig, story)
    rig.server.spoil("delayed", skip=last_call)
    job.attempt()
    job.attempt()

    rig.server.deliver()

    assert job.attempt() == "succeeded"
    assert effect() == EFFECTS[story]


@for_each_story
def test_a_wrong_secret_on_the_retries_never_hides_a_success(rig, story):
    job, _ = stage(rig, story)
    job.attempt()
    last_call = len(rig.server.requests) - 1
    job, effect = stage(rig, story)
    rig.server.spoil("drop_after", skip=last_call)
    job.attempt()
    rig.server.spoil("unauthorized", times=100)
    assert job.finish() == "dead"

    rig.server.heal()

    assert job.attempt() == "succeeded"
    assert (job.entry.state, effect()) == (State.DONE, EFFECTS[story])


@for_each_story
def test_weeks_later_each_operation_still_tells_its_own_story(rig, story):
    jobs = []
    for type in story.split():
        jobs.append(rig.done(type, of=jobs[-1] if jobs else None))
    rig.clock.shift(timedelta(days=36))
    rig.server.requests.clear()

    assert {job.look_up().status for job in jobs} == {Status.SUCCEEDED}
    assert len(rig.server.requests) <= 2 * len(jobs)


@for_each_card_driver
def test_a_released_hold_cannot_be_captured(rig):
    hold = rig.done("authorize")
    assert hold.answer.expires_at > hold.entry.created_at
    rig.done("release", of=hold)

    assert rig.job("capture", of=hold).finish() == "declined"
    assert rig.money() == NOTHING
    getattr(rig.books, "violations", []).clear()  # The sandbox notes that we asked.


@for_each_card_driver
def test_a_page_that_waits_for_the_shopper_is_closed_by_a_release(rig):
    page = rig.job("authorize", token=None)
    rig.server.spoil("drop_after")
    assert page.finish() == "requires_action"
    assert page.answer.action_url.endswith(page.reference)
    for type in ("capture", "release"):
        assert rig.job(type, of=page).look_up().status is Status.ABSENT

    rig.done("release", of=page)

    assert page.look_up().status is Status.DECLINED


@for_each_gift_driver
def test_a_balance_is_read_and_an_unknown_card_has_none(rig):
    debit = rig.done("debit")
    assert debit.driver.balance(debit.token) == Balance(9_995_000, "EUR")
    assert debit.driver.balance("1234") is None
    for kind in ("proxy_404", "garbage", "empty"):
        rig.server.spoil(kind, times=2)
        with pytest.raises(Unknown):
            debit.driver.balance(debit.token)
        rig.server.heal()
