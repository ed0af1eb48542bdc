"""A batch with one applicant to erase, and a search for that applicant's text on the server."""

from tests.support.loaded_batches import make_loaded_batch

SECRET = "Zebulon"
TEACHERS = ["t0", "0xA", "0Xa", "0xA", "N/A", "N/A"]


def make_erasure_batch(**columns):
    essays = [f"{SECRET} is ill." if teacher == "0xA" else "We need books." for teacher in TEACHERS]
    return make_loaded_batch(6, teacher=TEACHERS, project=essays, **columns)


def count_server_copies(team_fixture):
    return team_fixture.execute_sql(
        f"SELECT (SELECT count(*) FROM contents WHERE content::text LIKE '%{SECRET}%')"
        f" + (SELECT count(*) FROM decisions WHERE note || letter LIKE '%{SECRET}%')"
    )[0][0]
