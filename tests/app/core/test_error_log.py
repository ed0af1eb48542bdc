from triage_app.core import error_log
from triage_app.core.error_log import log_error


def make_chained_error(essay):
    try:
        try:
            float(essay)
        except ValueError as error:
            raise KeyError(essay) from error
    except KeyError as error:
        return error


def test_log_error_redacts_messages():
    logged = log_error(make_chained_error("Zoë needs books")).read_text("utf-8")
    assert "KeyError" in logged and "caused by builtins.ValueError" in logged
    assert ":8 in make_chained_error" in logged
    assert "Zoë" not in logged


def test_log_error_rotates_at_size_limit(triage_home, monkeypatch):
    monkeypatch.setattr(error_log, "MAX_LOG_BYTES", 1000)
    for _ in range(50):
        log_error(make_chained_error("text"))
    assert 1000 < sum(path.stat().st_size for path in triage_home.iterdir()) < 2100
    assert {path.name for path in triage_home.iterdir()} == {"errors.log", "errors.old.log"}


def test_log_error_unwritable_directory_returns_none(triage_home):
    triage_home.write_text("not a directory")
    assert log_error(make_chained_error("text")) is None
