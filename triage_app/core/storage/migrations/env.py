"""Runs the migrations in the transaction passed to `database.run_migrations`."""

from alembic import context

from triage_app.core.storage.tables import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
