"""Chromium, and a Paykeel on loopback for it to visit. Tests that use them are marked `browser`."""

import shutil
import threading
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import pytest
from django.db import connection

SIZES = {"phone": {"width": 375, "height": 720}, "desktop": {"width": 1280, "height": 800}}

# Without these, Chromium calls its makers at every start.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


class _Server(ThreadingMixIn, WSGIServer):
    request_queue_size = 64


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_):
        pass


@pytest.fixture
def live_url(transactional_db, settings):
    """The address of a Paykeel that runs on threads of this process. It is also PUBLIC_URL."""
    from config.wsgi import application

    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.set_app(application)
        settings.PUBLIC_URL = f"http://127.0.0.1:{server.server_port}"
        settings.CSRF_TRUSTED_ORIGINS = [settings.PUBLIC_URL]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield settings.PUBLIC_URL
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("it needs `chromium` on the PATH")
    from playwright.sync_api import sync_playwright

    # Playwright parks an event loop on this thread, which Django mistakes for async code. Both
    # end with the module, so that no other test runs under them.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
        connection.close()


@pytest.fixture
def new_page(browser, live_url):
    """Opens a page with no cookies: `new_page("phone", locale="fr-FR", color_scheme="dark")`."""
    contexts = []

    def open_page(size="desktop", **options):
        contexts.append(browser.new_context(base_url=live_url, viewport=SIZES[size], **options))
        return contexts[-1].new_page()

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def page(new_page):
    return new_page()
