import psycopg


def test_a_commit_that_a_pooler_garbles_is_a_503(bare_shop, monkeypatch):
    def garbled(self):
        raise psycopg.InternalError("received 2 results from command 'COMMIT'")

    with monkeypatch.context() as patch:
        patch.setattr(psycopg.Connection, "commit", garbled)
        answer = bare_shop.refused("POST", "/v1/sessions", {"amount": 100, "currency": "EUR"})
    assert answer == (503, "unavailable")
