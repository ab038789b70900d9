import socket
import sys
from contextlib import contextmanager

from ops import server
from tests.support import serving as support
from tests.support.commands import eventually, paykeel, started
from tests.support.driving import drain
from tests.support.loopback import free_port, is_listening, new_client
from tests.support.serving import answer, ask, begun
from tests.support.shop import card


@contextmanager
def serving(workers=1, **settings):
    port = free_port()
    with started(
        "serve", f"--bind=127.0.0.1:{port}", f"--workers={workers}", **settings
    ) as process:
        eventually(lambda: is_listening(port))
        yield process, port


def test_the_server_follows_its_database_and_stops_cleanly(postgres):
    url = postgres.url("late")
    with serving(DATABASE_URL=url, DATABASE_WAIT_SECONDS=0.3) as (process, port):
        http = new_client()

        def get(path):
            return http.get(f"http://127.0.0.1:{port}{path}", timeout=30)

        assert get("/healthz").status_code == 200
        assert get("/static/admin/css/base.css").status_code == 200
        assert get("/readyz").status_code == 503
        assert get("/readyz").json() == {"status": "database_unreachable"}

        postgres.create_database("late")
        eventually(lambda: get("/readyz").json() == {"status": "database_not_migrated"})

        process.terminate()  # With a connection still open.
        assert process.wait(10) == 0
        assert not is_listening(port)


def test_an_old_connection_is_answered_and_then_closed():
    script = "from ops import server; server.CONNECTION_SECONDS = 1e-6; from config.cli import main"
    with support.serving(program=(sys.executable, "-c", f"{script}; main()")) as port:
        answered = new_client().get(f"http://127.0.0.1:{port}/healthz", timeout=30)
    assert (answered.status_code, answered.headers["Connection"]) == (200, "close")


def test_a_killed_server_leaves_no_worker_on_its_port():
    with serving(workers=2) as (process, port):
        process.kill()
        eventually(lambda: not is_listening(port))


def test_a_port_in_use_is_refused_and_not_shared():
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        result = paykeel("serve", "--bind", address)
    assert result.stderr == f"Cannot listen on {address}: Address already in use.\n"


def test_checking_that_a_port_is_free_accepts_no_connection(monkeypatch):
    listening, port = [], free_port()
    monkeypatch.setattr(socket.socket, "listen", lambda sock, *_: listening.append(sock))

    assert (server.claim("127.0.0.1", port), listening) == (("127.0.0.1", port), [])


def test_stopping_finishes_the_requests_that_were_started(shop):
    path = f"/v1/sessions/{shop.pay(card())['id']}"
    with serving(workers=2) as (process, port):
        with begun(port, shop, "Prefer: wait=30", path=path, method="GET") as waiting:
            assert ask(port, shop, "GET", path)[0] == 200
            process.terminate()
            drain()
            assert answer(waiting)[1]["status"] == "COMPLETED"
        assert process.wait(20) == 0
