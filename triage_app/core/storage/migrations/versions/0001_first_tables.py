"""Create the initial schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    text, real, integer, boolean = sa.Text, sa.Double, sa.Integer, sa.Boolean
    _create_table("batches", ["id"], id=text, name=text, series=text, opened_at=real)
    _create_table(
        "applications", ["id"], ["teacher", "minute"],
        id=text, batch="batches", given_id=text, has_id=boolean, twin=integer,
        teacher=text, minute=sa.BigInteger,
    )  # fmt: skip
    _create_table(
        "versions", ["id"], ["cart", "lines", "quantity", "cost"],
        id=text, application="applications", text=text, cart=text, lines=text,
        quantity=real, cost=real,
    )  # fmt: skip
    _create_table("contents", ["version"], version="versions", title=text, content=sa.JSON)
    _create_table(
        "decisions", ["id"], ["score"],
        id=text, version="versions", batch="batches", verdict=text, note=text, reviewer=text,
        model=text, reasons=sa.JSON, decided_at=real, blind=boolean, bulk=boolean, score=real,
    )  # fmt: skip
    _create_table(
        "steps", ["number"], ["batch", "target"],
        number=integer, id=text, batch="batches", target="steps", action=text, reviewer=text,
        at=real,
    )  # fmt: skip
    _create_table(
        "entries", ["number"], ["decision", "previous"],
        number=integer, step="steps", application="applications",
        decision="decisions", previous="decisions",
    )  # fmt: skip
    _create_table(
        "positions",
        ["batch", "reviewer"],
        batch="batches",
        reviewer=text,
        row=integer,
        entry=integer,
    )
    _create_table("notes", ["application"], application="applications", note=text)
    _create_table("policies", ["name"], name=text, value=sa.JSON)

    for table, column in [
        ("applications", "teacher"),
        ("versions", "application"),
        ("decisions", "version"),
        ("steps", "batch"),
        ("entries", "step"),
    ]:
        op.create_index(f"ix_{table}_{column}", table, [column])
    op.create_index("ix_decisions_order", "decisions", ["decided_at", "id"])
    op.create_index("ix_entries_application", "entries", ["application", "number"])


def _create_table(
    table_name: str,
    primary_key_columns: list[str],
    nullable_columns: list[str] | None = None,
    /,
    **column_types: Any,
) -> None:
    """Create a table. Each of `column_types` is a type, or the name of a referenced table."""
    columns = [
        sa.Column(
            name,
            *(
                (sa.Text, sa.ForeignKey(f"{column_type}.id"))
                if isinstance(column_type, str)
                else (column_type,)
            ),
            primary_key=name in primary_key_columns,
            unique=name == "id" and name not in primary_key_columns,
            nullable=name in (nullable_columns or []),
        )
        for name, column_type in column_types.items()
    ]
    op.create_table(table_name, *columns)
