"""Invented applications that are within the input limits, but far larger than real ones."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

ESSAY = (
    "Our class will read books about oceans, forests and deserts. With two microscopes the "
    "students will study pond water, draw what they see and present it to their families. "
)
DEFAULT_CELLS = {
    "project_title": "Books for our room",
    "project_essay_1": "My students love to ask questions.",
    "project_essay_2": ESSAY,
    "project_resource_summary": "My students need books.",
}


@dataclass(frozen=True)
class Case:
    """`cells` replace those of `DEFAULT_CELLS`. The cart is `line_count` lines of `description`."""

    cells: dict[str, str] = field(default_factory=dict)
    description: str = "Microscope"
    line_count: int = 1


CASES = {
    "long-cart": Case(description="Trampoline", line_count=10_000),
    "unspaced-essay": Case({"project_essay_2": ESSAY + "o" * 900_000}),
    "long-title": Case({"project_title": "o" * 900_000}),
    "line-breaks": Case({"project_essay_2": ESSAY + "go\n" * 100_000}),
    "many-highlights": Case(
        {"project_essay_2": ESSAY + "books, supplies, a@b.org " * 20_000}, "Books", 1000
    ),
    "long-description": Case(description="o" * 400_000, line_count=2),
    "long-details": Case(dict.fromkeys(["project_grade_category", "school_state"], "o" * 900_000)),
    "emoji": Case({"project_essay_2": ESSAY + "\N{MICROSCOPE}\u0628o\u0301" * 90_000}),
}


def write_case(name: str, parent_directory: Path) -> Path:
    """Write two applications with the same text, and return their directory."""
    case, directory, ids = CASES[name], parent_directory / name, ("p1", "p2")
    directory.mkdir()
    line = {"description": case.description, "quantity": 1, "price": 200}
    tables = {
        "applications": [
            {"id": key, "teacher_id": key} | DEFAULT_CELLS | case.cells for key in ids
        ],
        "resources": [{"id": key} | line for key in ids for _ in range(case.line_count)],
    }
    for stem, rows in tables.items():
        with (directory / f"{stem}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    return directory
