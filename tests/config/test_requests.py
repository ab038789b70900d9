"""What every request gets, whichever view answers it."""

import json
import logging

import pytest
import structlog
from django.conf import settings
from django.db import OperationalError, connection
from django.http import JsonResponse
from django.urls import path

from config import urls
from config.urls import handler400, handler404, handler500  # noqa: F401
from tests.support.shop import card


def describe(request, token=""):
    structlog.get_logger("shop").info("looked")
    facts = {"id": request.id, "staff": hasattr(request, "user"), "size": len(request.body)}
    return JsonResponse(facts | {"url": request.build_absolute_uri()})


def fail(request, error, token=""):
    raise error


def break_a_constraint(request):
    with connection.cursor() as cursor:
        cursor.execute("CREATE TEMP TABLE cards (number text CONSTRAINT short CHECK (false))")
        cursor.execute("INSERT INTO cards VALUES (%s)", [request.GET["number"]])


urlpatterns = [
    path("v1/describe", describe),
    path("notify/describe", describe),
    path("describe/<token>", describe),
    path("v1/bug", fail, {"error": ValueError("hunter2")}),
    path("v1/outage", fail, {"error": OperationalError()}),
    path("bug/<token>", fail, {"error": OperationalError()}),
    path("constraint", break_a_constraint),
    *urls.urlpatterns,
]


@pytest.fixture(autouse=True)
def _these_views(settings, client):
    settings.ROOT_URLCONF = __name__
    client.raise_request_exception = False


def test_a_requests_line_names_the_object_that_it_made(shop, caplog):
    caplog.handler.setFormatter(logging.getLogger().handlers[0].formatter)
    session = shop.session(card())
    assert json.loads(caplog.text.splitlines()[-1])["object"] == session["id"]


def test_one_id_is_on_the_request_its_answer_and_its_log_lines(client, caplog):
    caplog.handler.setFormatter(logging.getLogger().handlers[0].formatter)
    response = client.get("/describe/hunter2")

    lines = [json.loads(line) for line in caplog.text.splitlines()]
    assert [line["event"] for line in lines] == ["looked", "request"]
    assert {line["request_id"] for line in lines} == {response.json()["id"]}
    assert response["X-Request-Id"] == response.json()["id"]
    assert "hunter2" not in caplog.text
    assert not structlog.contextvars.get_contextvars()


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("url", "told"),
    [("/bug/hunter2", "OperationalError"), ("/constraint?number=a%0A%0Ahunter2", '"short')],
)
def test_a_failure_is_logged_without_its_path_or_its_rows(client, caplog, url, told):
    caplog.handler.setFormatter(logging.getLogger().handlers[0].formatter)
    client.get(url)

    assert told in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.django_db
@pytest.mark.parametrize("url", ["/checkout/ses_1/x", "/return/ses_1/x", "/checkout/ses_1/x/"])
def test_whatever_answers_at_a_shoppers_address_keeps_it_secret(client, url):
    for response in (client.get(url), client.put(url)):
        assert response["Referrer-Policy"] == "no-referrer"
        assert "default-src 'none'" in response["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("sent", "kept"), [("order-42", True), ("a b", False), ("<b>", False), ("x" * 129, False)]
)
def test_a_callers_request_id_is_kept_only_if_it_is_harmless(client, sent, kept):
    response = client.get("/v1/describe", headers={"X-Request-Id": sent})
    assert (response["X-Request-Id"] == sent) is kept


def test_only_pages_pay_for_sessions_and_csrf(client):
    client.handler.enforce_csrf_checks = True

    assert client.post("/v1/describe", "{}", "application/json").json()["staff"] is False
    assert client.post("/notify/describe", "{}", "application/json").json()["staff"] is False
    assert client.get("/describe/x").json()["staff"] is True
    assert client.post("/describe/x").status_code == 403


@pytest.mark.parametrize(
    ("url", "options", "status", "code"),
    [
        ("/v1/nothing", {}, 404, "not_found"),
        ("/v1/describe/", {}, 404, "not_found"),
        ("/v1/describe", {"headers": {"Host": "stranger.example"}}, 400, "invalid_request"),
        (
            "/v1/describe",
            {"data": "x" * (settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)},
            413,
            "too_large",
        ),
        ("/v1/outage", {}, 503, "unavailable"),
        ("/v1/bug", {}, 500, "internal_error"),
    ],
)
def test_djangos_own_errors_are_problem_details_under_the_api(client, url, options, status, code):
    response = client.generic("POST", url, **options)

    assert (response.status_code, response.json()["code"]) == (status, code)
    assert response["Content-Type"] == "application/problem+json"
    assert ("Retry-After" in response) == (status == 503)
    assert response["X-Request-Id"]
    assert "hunter2" not in response.text


@pytest.mark.django_db
@pytest.mark.parametrize("probe", ["/healthz", "/readyz"])
def test_probes_pass_whatever_the_host(client, probe):
    assert client.get(probe, headers={"Host": "10.1.2.3:8000"}).json() == {"status": "ok"}


def test_behind_a_tls_proxy_links_are_https_and_only_plain_callers_are_redirected(client, settings):
    settings.SECURE_SSL_REDIRECT = True
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    client.defaults["HTTP_HOST"] = "testserver"
    secure = "https://testserver/v1/describe"

    for headers in ({}, {"X-Forwarded-Proto": "https"}):
        assert client.get("/v1/describe", headers=headers).json()["url"] == secure
    assert client.get("/v1/describe", headers={"X-Forwarded-Proto": "http"})["Location"] == secure
    assert client.get("/healthz", headers={"X-Forwarded-Proto": "http"}).status_code == 200


def test_the_schema_and_its_page_need_no_key_and_no_other_host(client):
    assert client.get("/v1/openapi.json").json()["info"]["title"] == "Paykeel"
    page = client.get("/docs").text
    assert "/v1/openapi.json" in page
    assert 'src="/static/' in page
    assert 'src="http' not in page
    assert 'href="http' not in page


def test_the_front_door_leads_staff_to_the_admin(admin_client):
    assert admin_client.get("/", follow=True).redirect_chain == [("/admin/", 302)]
