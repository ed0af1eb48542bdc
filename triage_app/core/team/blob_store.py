"""Published files, stored in chunks on the server and cached whole on each client."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from sqlalchemy import Connection, text

from triage_app.core.config.file_permissions import replace_private_file
from triage_app.core.team.server import TeamConfig, TeamServer
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress

CHUNK_BYTES = 2**21
DELETE_UNUSED_BLOBS_SQL = text("""
    DELETE FROM pieces WHERE file NOT IN (
        SELECT unnest(ARRAY[batch_file, chances_file, model_file]) FROM publications
        UNION SELECT value ->> 'file' FROM policies WHERE name = 'model'
    )
""")


def upload_blob(connection: Connection, content: bytes, progress: Progress = NULL_PROGRESS) -> str:
    """Upload `content`, and return its blob id, which is its SHA-256."""
    blob_id = sha256(content).hexdigest()
    insert = text("INSERT INTO pieces VALUES (:file, :number, :data) ON CONFLICT DO NOTHING")
    for number, start in enumerate(range(0, len(content), CHUNK_BYTES)):
        progress.report_stage("Sending to the server", start / len(content))
        chunk = {"file": blob_id, "number": number, "data": content[start : start + CHUNK_BYTES]}
        connection.execute(insert, chunk)
    return blob_id


class BlobCache:
    """Downloads blobs from `server`, and caches them in `directory`."""

    def __init__(self, directory: Path, server: TeamServer) -> None:
        self._directory, self._server = directory, server

    def read_blob(self, blob_id: str, progress: Progress = NULL_PROGRESS) -> bytes:
        """Return the cached blob if its checksum matches; otherwise download and cache it."""
        path = self._directory / Path(blob_id).name
        with suppress(OSError):
            if sha256(content := path.read_bytes()).hexdigest() == blob_id:
                return content
        content = self._download_blob(blob_id, progress)
        if sha256(content).hexdigest() != blob_id:
            raise TriageError("That batch or model has been replaced or withdrawn: open it again.")
        # Caching is optional: a failure only makes the next read slower.
        with suppress(TriageError), replace_private_file(path) as file:
            file.write(content)
        return content

    def delete_unused_blobs(self, team_config: TeamConfig) -> None:
        used_ids = {team_config.model.blob_id} if team_config.model else set()
        for publication in team_config.publications:
            used_ids |= {
                publication.batch_blob_id,
                publication.probabilities_blob_id,
                publication.model_blob_id,
            }
        for path in self._directory.glob("[!.]*"):
            if path.name not in used_ids:
                with suppress(OSError):
                    path.unlink()

    def _download_blob(self, blob_id: str, progress: Progress) -> bytes:
        chunks = []
        with self._server.open_read_transaction() as connection:
            query = text("SELECT count(*) FROM pieces WHERE file = :file")
            chunk_count = connection.scalar(query, {"file": blob_id})
            query = text("SELECT data FROM pieces WHERE file = :file AND number = :number")
            for number in range(chunk_count):
                progress.report_stage("Fetching from the server", number / chunk_count)
                chunks.append(connection.scalar(query, {"file": blob_id, "number": number}))
        return b"".join(chunks)
