"""The one way that a staff action runs. A GET previews it, and a POST confirms that preview.

The form carries, for each target, what its author saw: the last time that anyone took this action
on it, and a digest of the preview. Both are compared under a lock. So a second click, or a second
person, does nothing and is told why, and nothing is done that differs from what was shown.
"""

import hashlib
from collections import Counter
from typing import Any

from django import forms
from django.contrib import messages
from django.core import signing
from django.db.models import Max
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.debug import sensitive_post_parameters
from rest_framework.exceptions import ValidationError

from backoffice import layout, roles, show
from backoffice.actions.base import ACTIONS, Action, Done, Values
from backoffice.models import StaffAction
from outbox.db import units
from outbox.dead_letters import NotApplicable
from payments.api import problems
from payments.base.errors import Refusal

_REFUSALS = (NotApplicable, Refusal, ValidationError)


class Stale(Exception):
    """The action is no longer the one that was confirmed, and there is nothing to correct."""


class PreviewChanged(NotApplicable):
    def __init__(self) -> None:
        super().__init__("Nothing was done yet. Read what will happen now, and confirm it.")


@sensitive_post_parameters()
def page(request: HttpRequest, name: str) -> HttpResponse:
    if name not in ACTIONS:
        raise Http404
    action = ACTIONS[name]
    layout.require(request, action.right)
    posted = request.method == "POST"
    seen = _read_seen(request, action) if posted else {}
    ids = list(seen) if posted else action.choose(request.GET)[: action.max_targets]
    targets = action.load(ids)
    if not targets:
        why = "Nothing was chosen, or this form is out of date. Go back, and start again."
        return layout.notice(request, action.label, why, status=404)

    form = _form(request, action, targets[0])
    if not (form.is_bound and form.is_valid()) or "preview" in request.POST:
        return _ask(request, action, targets, form)
    if len(targets) > 1:
        return _run_many(request, action, seen, form.cleaned_data)
    (target,) = targets
    try:
        done = _run(request, action, _id(target), seen, form.cleaned_data)
    except Stale as stale:
        messages.warning(request, str(stale))
        return redirect(action.back(target))
    except _REFUSALS as refusal:
        return _ask(request, action, action.load(ids) or targets, form, _sentence(refusal))
    url = show.page_url(type(done.made), done.made.pk) if done.made else action.back(target)
    if done.secret:
        return layout.page(request, "secret", action.label, done=done, url=url)
    messages.success(request, done.summary)
    return redirect(url)


def _run(
    request: HttpRequest, action: Action[Any], target_id: str, seen: dict[str, Any], values: Values
) -> Done:
    last_seen, digest = seen[target_id]
    with units.begin(roles.actor(request)) as unit:
        unit.lock_name(f"staff:{action.name}:{target_id}")
        earlier = StaffAction.objects.filter(target=target_id, name=action.name, id__gt=last_seen)
        if last := earlier.last():
            who, when = last.actor.removeprefix("staff:"), show.moment(last.created_at)
            raise Stale(f"Not done again, since {who} has just done it ({when}): {last.summary}")
        found = action.load([target_id])
        if not found:
            raise Stale("It no longer exists.")
        target = action.lock(unit, found[0])
        if obstacle := action.unavailable_reason(target, unit.actor):
            raise Stale(obstacle)
        if _digest(action.preview(target, values)) != digest:
            raise PreviewChanged
        done = action.perform(unit, target, values)
        unit.add(
            StaffAction(
                name=action.name,
                target=target_id,
                subject=str(done.made.pk) if done.made else action.subject(target),
                merchant_id=getattr(done.made or target, "merchant_id", ""),
                summary=done.summary,
                actor=unit.actor,
                reason=values["reason"],
                created_at=unit.now,
            )
        )
    return done


def _run_many(
    request: HttpRequest, action: Action[Any], seen: dict[str, Any], values: Values
) -> HttpResponse:
    """Each in a unit of its own, so that one that no longer applies holds back no other."""
    left: Counter[str] = Counter()
    for target_id in seen:
        try:
            _run(request, action, target_id, seen, values)
        except (Stale, PreviewChanged):
            left["They were dealt with, or changed, since the preview."] += 1
        except _REFUSALS as refusal:
            left[_sentence(refusal)] += 1
    if done := len(seen) - left.total():
        messages.success(request, f"{action.label}: done for {done} of {len(seen)}.")
    for why, number in left.items():
        messages.warning(request, f"Left {number} alone. {why}")
    return redirect(action.list_url())


def _ask(
    request: HttpRequest,
    action: Action[Any],
    targets: list[Any],
    form: forms.Form,
    problem: str = "",
) -> HttpResponse:
    values = form.cleaned_data if form.is_bound else {n: f.initial for n, f in form.fields.items()}
    earlier = StaffAction.objects.filter(name=action.name, target__in=map(_id, targets))
    last = dict(earlier.values_list("target").annotate(Max("id")))
    seen, lines, obstacles = {}, [], []
    for target in targets:
        if obstacle := action.unavailable_reason(target, roles.actor(request)):
            obstacles.append(obstacle if len(targets) == 1 else f"{_id(target)}: {obstacle}")
            continue
        try:
            # With a field in error, the preview would be of values that nobody asked for.
            unclear = action.preview_uses_values and form.errors.keys() - {"reason"}
            preview = [] if unclear else action.preview(target, values)
        except _REFUSALS as refusal:
            preview, problem = [], _sentence(refusal)
        seen[_id(target)] = [last.get(_id(target), 0), _digest(preview)]
        lines += preview
    if "preview" in request.POST:
        form.errors.pop("reason", None)
    return layout.page(
        request,
        "confirm",
        action.label,
        action=action,
        form=form,
        lines=lines,
        obstacles=obstacles,
        problem=problem,
        count=len(seen),
        seen=seen and signing.dumps(seen, salt=action.name, compress=True),
        back=action.back(targets[0]) if len(targets) == 1 else action.list_url(),
    )


def _form(request: HttpRequest, action: Action[Any], target: Any) -> forms.Form:
    form = forms.Form(request.POST if request.method == "POST" else None, label_suffix="")
    reason = forms.CharField(max_length=500, help_text="It is kept on record, with your name.")
    form.fields = {**action.fields(target), "reason": reason}
    return form


def _read_seen(request: HttpRequest, action: Action[Any]) -> dict[str, Any]:
    try:
        return dict(signing.loads(request.POST.get("seen", ""), salt=action.name))
    except signing.BadSignature:
        raise Http404 from None


def _id(target: Any) -> str:
    return "" if target is None else str(target.pk)


def _digest(preview: list[str]) -> str:
    return hashlib.sha256("\n".join(preview).encode()).hexdigest()[:16]


def _sentence(refusal: Exception) -> str:
    if isinstance(refusal, ValidationError):
        return problems.summary(problems.by_field(refusal))
    return str(refusal)
