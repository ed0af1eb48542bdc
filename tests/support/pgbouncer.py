"""A temporary PgBouncer on loopback, which pools transactions and offers TLS as hosts do."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.support.postgres import (
    START_TIMEOUT_SECONDS,
    find_free_port,
    get_password,
    prepare_server_directory,
)

EXECUTABLE = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
# This login is connected as ada, like `postgres.PROJECT` on Supabase's pooler.
ALIAS_LOGIN, ALIAS_DATABASE = "ada.project", "aliased"
CERTIFICATE_COMMAND = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 "
    "-subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout key.pem -out certificate.pem"
)
CONFIGURATION = """
[databases]
{database} = host=127.0.0.1 port={server_port}
{alias} = host=127.0.0.1 port={server_port} dbname={database} user=ada password={password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
server_reset_query = DISCARD ALL
server_reset_query_always = 1
client_tls_sslmode = allow
client_tls_key_file = key.pem
client_tls_cert_file = certificate.pem
"""


class Pooler(NamedTuple):
    port: int
    database: str
    certificate_path: Path

    def get_url(self, login, query="", host="localhost"):
        database = ALIAS_DATABASE if login == ALIAS_LOGIN else self.database
        return f"postgresql://{login}@{host}:{self.port}/{database}?{query}"


@contextmanager
def run_pgbouncer(server, database, logins):
    """Pool `database`, discarding all session state after every transaction."""
    with TemporaryDirectory(prefix="triage-pgbouncer-") as name:
        directory, port = Path(name), find_free_port()
        options = prepare_server_directory(directory)
        subprocess.run(CERTIFICATE_COMMAND.split(), check=True, capture_output=True, **options)
        (directory / "users.txt").write_text(
            "".join(f'"{login}" "{get_password(login)}"\n' for login in (*logins, ALIAS_LOGIN))
        )
        (directory / "pgbouncer.ini").write_text(
            CONFIGURATION.format(
                database=database,
                alias=ALIAS_DATABASE,
                password=get_password("ada"),
                server_port=server.port,
                port=port,
            )
        )
        with subprocess.Popen([EXECUTABLE, "--quiet", "pgbouncer.ini"], **options) as process:
            try:
                _wait_for_port(port, process)
                yield Pooler(port, database, directory / "certificate.pem")
            finally:
                process.kill()


def _wait_for_port(port, process):
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError("PgBouncer did not start.")
