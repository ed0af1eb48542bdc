"""Connection URLs and passwords. Passwords are passed only to the keyring and to libpq."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import certifi
import keyring
import psycopg
from keyring.errors import KeyringError
from psycopg.conninfo import conninfo_to_dict

from triage_app.core.storage.postgres import ServerUnavailableError
from triage_model.errors import TriageError

ConnectionParameters = dict[str, str]

KEYRING_SERVICE = "Triage team"
REQUIRED_PARAMETERS = {"user", "host", "dbname"}
ALLOWED_PARAMETERS = REQUIRED_PARAMETERS | {
    "port",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "passfile",
    "channel_binding",
}
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
TIMEOUT_PARAMETERS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}
MALFORMED_URL_MESSAGE = (
    "A team's address looks like db.example.org/triage or postgresql://LOGIN@HOST:PORT/DATABASE, "
    "with no password and no options but sslmode, sslrootcert, sslcert, sslkey, channel_binding "
    "and passfile."
)
UNVERIFIED_CERTIFICATE_MESSAGE = (
    "could not prove who it is: add ?sslrootcert=FILE to the address with its authority's "
    "certificate, and check that the host name is the one on the server's certificate"
)
if sys.platform == "win32":
    PASSWORD_FILE_NAME = r"%APPDATA%\postgresql\pgpass.conf"
    _DEFAULT_ROOT_CERTIFICATE = Path(os.environ.get("APPDATA", ""), "postgresql", "root.crt")
else:
    PASSWORD_FILE_NAME = "~/.pgpass"
    _DEFAULT_ROOT_CERTIFICATE = Path.home() / ".postgresql" / "root.crt"


class AuthenticationError(TriageError):
    """The password is missing or wrong. Prompt for it and retry."""


def parse_url(url: str, login: str = "") -> tuple[ConnectionParameters, str | None]:
    """Return the connection parameters and any password in `url`. `login` overrides its user."""
    url = url.strip() if "://" in url else f"postgresql://{url.strip()}"
    address: ConnectionParameters = {}
    # The driver's error quotes the URL, so it must not become the context of another error.
    with suppress(psycopg.Error, UnicodeError):
        address = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    if login:
        address["user"] = login
    password = address.pop("password", None)
    if (
        not REQUIRED_PARAMETERS <= address.keys() <= ALLOWED_PARAMETERS
        # An unescaped @ or / in a password leaves part of it in another field.
        or any("@" in value for name, value in address.items() if name != "user")
        or not address.get("port", "0").isdecimal()
    ):
        raise TriageError(MALFORMED_URL_MESSAGE)
    if address["host"] not in LOOPBACK_HOSTS and not address["host"].startswith("/"):
        address.setdefault("sslmode", "verify-full")
    return address, password


def format_url(address: ConnectionParameters) -> str:
    """Return the URL that `parse_url` accepts, without the login."""
    host = f"[{address['host']}]" if ":" in address["host"] else quote(address["host"], safe="")
    port = f":{address['port']}" if "port" in address else ""
    options = {
        name: value for name, value in address.items() if name not in {*REQUIRED_PARAMETERS, "port"}
    }
    query = urlencode(options, safe="/", quote_via=quote)
    return f"{host}{port}/{quote(address['dbname'], safe='')}?{query}".removesuffix("?")


def describe_database(address: ConnectionParameters) -> str:
    """Return the database's name and host, as the subject of an error message."""
    return f"The team's database {address['dbname']} on {address['host']}"


def open_connection(address: ConnectionParameters, password: str | None) -> psycopg.Connection[Any]:
    """Connect to `address`. If `password` is None, use the keyring or libpq's password file."""
    if password is None:
        with suppress(KeyringError):
            password = keyring.get_password(KEYRING_SERVICE, _format_keyring_account(address))
    parameters: dict[str, Any] = _add_ca_bundle(address) | TIMEOUT_PARAMETERS
    try:
        return psycopg.connect(
            client_encoding="UTF8", application_name="Triage", password=password, **parameters
        )
    except psycopg.Error as error:
        converted_error = _convert_connection_error(error, address)
    raise converted_error


def _add_ca_bundle(address: ConnectionParameters) -> ConnectionParameters:
    """Trust the public authorities if `address` asks for them, or has no root certificate."""
    # The OpenSSL in psycopg's wheels looks for the system's certificates in its build directory.
    has_default_root = "PGSSLROOTCERT" in os.environ or _DEFAULT_ROOT_CERTIFICATE.exists()
    root = address.get("sslrootcert")
    if root == "system" or (
        address.get("sslmode") == "verify-full" and not (root or has_default_root)
    ):
        # Anyone can get a public certificate, so the host name must be verified too.
        bundle_path = os.environ.get("SSL_CERT_FILE") or certifi.where()
        return address | {"sslrootcert": bundle_path, "sslmode": "verify-full"}
    return address


def _convert_connection_error(error: psycopg.Error, address: ConnectionParameters) -> TriageError:
    name, login = describe_database(address), address["user"]
    first_line = str(error).splitlines()[0]
    message = first_line.partition("failed: ")[2].rpartition("failed: ")[2] or first_line
    message = message.removeprefix("FATAL:").strip()
    if error.pgconn and error.pgconn.needs_password:
        return AuthenticationError(f"{name} needs a password for “{login}”.")
    if error.pgconn and error.pgconn.used_password and _is_about_login(message, address):
        return AuthenticationError(f"{name} did not accept the password of “{login}”.")
    if "certificate" in first_line:
        return TriageError(f"{name} {UNVERIFIED_CERTIFICATE_MESSAGE}.")
    if "channel binding" in first_line:
        return TriageError(f"{name} does not offer the channel binding that the address requires.")
    return ServerUnavailableError(f"{name} cannot be reached: {message.rstrip('.')}.")


def _is_about_login(message: str, address: ConnectionParameters) -> bool:
    """Return whether a server that asked for a password then rejected it.

    A failed connection has no error code, and the server writes `message` in its own language. Only
    a rejection quotes the login alone. Poolers write English, and may not quote it.
    """
    if re.search("password|authentication", message, re.IGNORECASE):
        return True
    quoted_names = re.findall(r'["«»“”„「]\s*(.+?)\s*["«»“”」]', message)
    is_english = re.search("does not exist|too many|not permitted|permission denied", message)
    return quoted_names == [address["user"]] and not is_english


def save_password(address: ConnectionParameters, password: str) -> None:
    """Save `password` in the system keyring. Raises `TriageError` if that is unavailable."""
    try:
        keyring.set_password(KEYRING_SERVICE, _format_keyring_account(address), password)
    except KeyringError as error:
        raise TriageError(
            "This computer has no unlocked keyring to keep the password in: put it in libpq's "
            f"password file ({PASSWORD_FILE_NAME}), and connect without typing it."
        ) from error


def delete_password(address: ConnectionParameters) -> None:
    """Delete the password from the system keyring, ignoring keyring errors."""
    with suppress(KeyringError):
        keyring.delete_password(KEYRING_SERVICE, _format_keyring_account(address))


def _format_keyring_account(address: ConnectionParameters) -> str:
    return "{user}@{host}:{port}/{dbname}".format_map({"port": "5432"} | address)
