import secrets

from tests.support.commands import paykeel

NOTHING = dict.fromkeys(["DATABASE_URL", "SECRET_KEY", "ENCRYPTION_KEYS", "PUBLIC_URL"])


def sentence(result):
    assert result.returncode == 1
    assert not result.stdout
    [line] = result.stderr.splitlines()
    return line


def test_help_needs_no_settings():
    assert "run_outbox" in paykeel(**NOTHING).stdout
    assert "--workers" in paykeel("serve", "--help", **NOTHING).stdout


def test_with_no_database_and_no_demo_a_command_stops():
    assert sentence(paykeel("migrate", **NOTHING)).startswith("DATABASE_URL is not set")


def test_a_command_that_needs_the_checkout_says_so():
    assert "./run chaos" in sentence(paykeel("chaos", **NOTHING))


def test_a_missing_secret_is_named():
    assert sentence(paykeel("serve", ENCRYPTION_KEYS=None)).startswith("ENCRYPTION_KEYS is not set")


def test_a_database_that_is_down_gets_a_sentence(tmp_path):
    result = paykeel("migrate", DATABASE_URL=f"postgres:///paykeel?host={tmp_path}")
    assert sentence(result).startswith("The database at DATABASE_URL does not answer")


def test_a_database_without_tables_gets_a_sentence(postgres):
    postgres.create_database("empty")
    result = paykeel("createsuperuser", DATABASE_URL=postgres.url("empty"))
    assert "run `migrate`" in sentence(result)


def test_an_https_address_passes_the_deployment_checks():
    result = paykeel(
        *["check", "--deploy", "--fail-level=WARNING"],
        PUBLIC_URL="https://pay.example",
        SECRET_KEY=secrets.token_hex(32),
    )
    assert result.returncode == 0, result.stderr
