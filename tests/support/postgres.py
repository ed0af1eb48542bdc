"""A temporary PostgreSQL server on loopback, for the tests and the benchmark."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

SUPERUSER = "root"
START_TIMEOUT_SECONDS = 60


def find_server_directory():
    """Return the directory of the server's executables, which Debian keeps off the PATH."""
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return initdb and Path(initdb).resolve().parent


def get_skip_reason():
    """Return why a server cannot be started, or None if it can."""
    if not (find_spec("psycopg") and find_spec("keyring")):
        return "the team extra is not installed"
    return None if find_server_directory() else "PostgreSQL is not installed (there is no initdb)"


def get_password(login):
    return f"{login}-s3cret"


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def prepare_server_directory(directory):
    """Return the `Popen` options of a server that runs in `directory`, and never as root."""
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        shutil.chown(directory, "nobody")
        return {"cwd": directory, "user": "nobody"}
    return {"cwd": directory}


@contextmanager
def run_temporary_postgres(*, durable=False):
    with TemporaryDirectory(prefix="triage-postgres-") as directory:
        server = TemporaryPostgres(Path(directory), durable)
        try:
            server.start()
            yield server
        finally:
            server.stop()


class TemporaryPostgres:
    def __init__(self, directory, durable):
        self.port, self.log = find_free_port(), directory / "log"
        self._numbers = count()
        self._settings = [f"port={self.port}", "listen_addresses=127.0.0.1"]
        self._settings += ["unix_socket_directories=", *([] if durable else ["fsync=off"])]
        self._process_options = prepare_server_directory(directory)
        (directory / "password").write_text(get_password(SUPERUSER))
        options = (
            f"-D data -U {SUPERUSER} --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"
        )
        command = [find_server_directory() / "initdb", *options.split()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._process_options)

    def start(self):
        import psycopg

        command = [
            find_server_directory() / "postgres",
            "-D",
            "data",
            *(f"--{setting}" for setting in self._settings),
        ]
        with self.log.open("a") as log:
            self._process = subprocess.Popen(command, stderr=log, **self._process_options)
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while True:
            try:
                return self.execute_sql("postgres", "SELECT")
            except psycopg.OperationalError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(self.log.read_text()) from None
                time.sleep(0.02)

    def stop(self):
        """Simulate a crash: stop without a checkpoint or an orderly disconnect."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def simulate_hang(self):
        """Suspend the server, so that connections stay open but get no response."""
        others = "SELECT pid FROM pg_stat_activity WHERE datname <> 'postgres'"
        pids = [self._process.pid, *(pid for (pid,) in self.execute_sql("postgres", others))]

        def send_signal(signal_number):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal_number)

        send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            send_signal(signal.SIGCONT)

    @contextmanager
    def simulate_outage(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def get_url(self, database, login=SUPERUSER):
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def connect(self, database, login=SUPERUSER, **options):
        import psycopg

        return psycopg.connect(
            self.get_url(database, login), password=get_password(login), **options
        )

    def execute_sql(self, database, statement, login=SUPERUSER):
        """Execute and commit `statement`, and return its rows."""
        options = {"autocommit": True, "options": "-c search_path=triage"}
        with self.connect(database, login, **options) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def add_login(self, login, rights=""):
        self.execute_sql(
            "postgres", f"CREATE ROLE {login} LOGIN {rights} PASSWORD '{get_password(login)}'"
        )

    def create_database(self, template="template0", owner=SUPERUSER):
        name = f"d{next(self._numbers)}"
        self.execute_sql("postgres", f"CREATE DATABASE {name} TEMPLATE {template} OWNER {owner}")
        return name

    @contextmanager
    def open_temporary_database(self, *origin):
        """Create a database and drop it on exit, which is much faster before it is flushed."""
        name = self.create_database(*origin)
        try:
            yield name
        finally:
            self.execute_sql("postgres", f"DROP DATABASE {name} WITH (FORCE)")


def use_memory_keyring():
    """Replace the system keyring, and return the dict that stores its passwords."""
    import keyring
    from keyring.backend import KeyringBackend

    passwords = {}

    class MemoryKeyring(KeyringBackend):
        priority = 0

        def get_password(self, service, username):
            return passwords.get(username)

        def set_password(self, service, username, password):
            passwords[username] = password

        def delete_password(self, service, username):
            passwords.pop(username, None)

    keyring.set_keyring(MemoryKeyring())
    return passwords
