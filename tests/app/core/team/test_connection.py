import pytest
from hypothesis import given
from hypothesis import strategies as st

WORDS = st.text("ab é/?&=%:+", min_size=1, max_size=6)


@given(
    st.fixed_dictionaries(
        {
            "user": WORDS,
            "host": st.sampled_from(["db.example.org", "::1", "/run/postgresql"]),
            "dbname": WORDS,
            "sslmode": st.just("require"),
        },
        optional={"port": st.just("6543"), "sslrootcert": WORDS},
    )
)
def test_url_round_trip(address):
    pytest.importorskip("psycopg")
    from triage_app.core.team.connection import format_url, parse_url

    assert parse_url(format_url(address), address["user"]) == (address, None)
