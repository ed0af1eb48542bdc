"""Resolution of an input file's headers to standard columns, questions and extra inputs."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from triage_app.core.formatting import quote_excerpt
from triage_app.core.letters import LETTER_COLUMN
from triage_app.core.readers.diagnostics import ParseWarningLog
from triage_model.data.batch import EXTRA_PREFIX
from triage_model.data.schema import QUESTION_PREFIX, TextRole, derive_unique_keys
from triage_model.errors import TriageError

# Maps an input header to a key of `MAPPING_TARGET_LABELS`. Other headers resolve by name.
ColumnMapping = dict[str, str]

EXTRA_TARGET = "extra"
NUMBER_TARGET = "number"
CATEGORY_TARGET = "category"
PASSTHROUGH_TARGET = "carried"
# A question whose role is inferred from its heading.
TEXT_TARGET = "text"
ROLES_BY_TARGET = {
    "request": TextRole.REQUEST,
    "background": TextRole.BACKGROUND,
    "summary": TextRole.SUMMARY,
}
QUESTION_TARGETS = (TEXT_TARGET, *ROLES_BY_TARGET)
EXTRA_TARGETS = (NUMBER_TARGET, CATEGORY_TARGET, EXTRA_TARGET)
TITLE_COLUMN = "project_title"
LABEL_COLUMN = "project_is_approved"
SUBMITTED_COLUMN = "project_submitted_datetime"
ESSAY_COLUMNS = tuple(f"project_essay_{number}" for number in range(1, 5))
TEXT_COLUMNS = (TITLE_COLUMN, *ESSAY_COLUMNS, "project_resource_summary")
CART_TEXT_COLUMN = "resource_description"
CART_LINES_COLUMN = "resource_lines"
# The other columns of a summarised cart, and their names in a `Batch`.
CART_NUMERIC_COLUMNS = {
    "resource_items": "cart_lines",
    "resource_quantity": "cart_quantity",
    "resource_mean_price": "mean_price",
    "resource_total_cost": "total_cost",
}
ITEM_COLUMNS = ("description", "quantity", "price")
EXPORT_LEADING_COLUMNS = ("rank", "id", "approval_probability")
RECORD_COLUMN = "triage_record"  # see `review.export_record`
MAPPING_COLUMN = "triage_columns"  # see `export_mapping`
# An export prepends this to an input header that collides with one of its own.
INPUT_COLUMN_PREFIX = "input_"
PROVISIONAL_COLUMN = "provisional_order"
LANE_COLUMN = "lane"
BULK_COLUMN = "decided_in_bulk"
EXPORT_ONLY_COLUMNS = (
    *EXPORT_LEADING_COLUMNS,
    *("main_reasons", "flags", LANE_COLUMN, PROVISIONAL_COLUMN, "model"),
    *("decision", "decision_reasons", "reviewer", "decided_at", BULK_COLUMN, "note", RECORD_COLUMN),
    LETTER_COLUMN,
    MAPPING_COLUMN,
)
HEADER_SEARCH_ROWS = 30
_QUESTION_CODE_PATTERN = r"Q(?:ID)?\d[\w.#]{0,30}"
_CODE_SUFFIX_REGEX = re.compile(rf" \[({_QUESTION_CODE_PATTERN})\]$")


class NoTextColumnError(TriageError):
    """No header resolves to a text column. A `ColumnMapping` may make the file readable."""

    path: Path | None = None  # set by callers that read several files


@dataclass(frozen=True)
class InputColumnSpec:
    """A standard column's display label, and the pattern for guessing its header."""

    label: str
    # Matches, in full, a normalised header that probably denotes this column.
    header_pattern: str


INPUT_COLUMNS = {
    "id": InputColumnSpec(
        "Application id", "(application|project|request)?(id|ref|reference|number|no)"
    ),
    "teacher_id": InputColumnSpec("Applicant id", "(teacher|applicant|user)(acct)?(id|ref|number)"),
    "teacher_prefix": InputColumnSpec("Applicant's title", "(teacher)?(prefix|salutation)"),
    "school_state": InputColumnSpec("State", "(school)?(state|region|province)"),
    SUBMITTED_COLUMN: InputColumnSpec(
        "Time submitted", "date|timestamp|.*(submitted|submission|posted|created)(at|on|date|time)?"
    ),
    "project_grade_category": InputColumnSpec("Grade", "(project)?grades?(level)?(category)?"),
    "project_subject_categories": InputColumnSpec(
        "Subjects", "(project)?(subjects?|(subject)?categor(y|ies)(tree)?)"
    ),
    "project_subject_subcategories": InputColumnSpec("Subcategories", ".*subcategor(y|ies)(tree)?"),
    "project_title": InputColumnSpec(
        "Title", "(project|application|request)(title|name)|title|headline"
    ),
    "project_essay_1": InputColumnSpec(
        "Essay 1: the students", "essay1|(about)?(my|the|your)?students"
    ),
    "project_essay_2": InputColumnSpec(
        "Essay 2: the project",
        "essay2|(project)?(essay|description)|about(my|the|your)?project|proposal|story|text|body",
    ),
    "project_essay_3": InputColumnSpec("Essay 3 of four", "essay3"),
    "project_essay_4": InputColumnSpec("Essay 4 of four", "essay4"),
    "project_resource_summary": InputColumnSpec("Summary", ".*(summary|needstatement)"),
    "teacher_number_of_previously_posted_projects": InputColumnSpec(
        "Previous projects", ".*(previous|prior|past|earlier).*(projects|applications|requests)"
    ),
    LABEL_COLUMN: InputColumnSpec(
        "Approved or not", "(is)?(approved|funded|accepted)|outcome|label"
    ),
    CART_TEXT_COLUMN: InputColumnSpec("Whole cart: description", "cart(description)?"),
    CART_LINES_COLUMN: InputColumnSpec(
        "Whole cart: quantities and prices, as exported", "resourcelines"
    ),
    "resource_items": InputColumnSpec("Whole cart: lines", "cart(lines|items)"),
    "resource_quantity": InputColumnSpec("Whole cart: quantity", "(cart|total)quantity"),
    "resource_mean_price": InputColumnSpec("Whole cart: mean price", "(mean|average|avg)price"),
    "resource_total_cost": InputColumnSpec(
        "Whole cart: cost", "(cart|project|total)(cost|price|total)|amount(requested)?"
    ),
    "description": InputColumnSpec(
        "One item: description", "(resource)?(item(name)?|(item)?description)|resource(name)?"
    ),
    "quantity": InputColumnSpec("One item: quantity", "(resource|item)?(quantity|qty)"),
    "price": InputColumnSpec(
        "One item: price", "(resource|item)?((unit)?price|unitcost)(each|usd)?"
    ),
}
# The display label of each mapping target.
MAPPING_TARGET_LABELS = {
    TEXT_TARGET: "Question",
    "request": "Question: the request",
    "background": "Question: background",
    "summary": "Question: a summary",
    NUMBER_TARGET: "Number",
    CATEGORY_TARGET: "Category",
    EXTRA_TARGET: "Number or category",
    PASSTHROUGH_TARGET: "Carried, not learned from",
    **{name: column.label for name, column in INPUT_COLUMNS.items()},
}


def normalize_header(header: str) -> str:
    """Return `header` case-folded, without spaces or punctuation.

    A question with its code, from `label_coded_headers`, is identified by the code alone.
    """
    if match := _CODE_SUFFIX_REGEX.search(header[-40:]):
        header = match[1]
    return "".join(split_header_words(header))


def label_coded_headers(headers: Sequence[str], questions: Sequence[str]) -> list[str]:
    """Return `headers`, with each code such as "Q1" replaced by "Its question [Q1]"."""
    return [
        f"{' '.join(question.split())} [{header}]"
        if question.strip() and re.fullmatch(_QUESTION_CODE_PATTERN, header)
        else header
        for header, question in zip(headers, questions, strict=True)
    ]


def split_header_words(header: str) -> list[str]:
    """Return the case-folded words at the start of `header`."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", header[:200]).casefold())


_COLUMNS_BY_NORMALIZED_NAME = {normalize_header(name): name for name in INPUT_COLUMNS}
_TARGETS_BY_NORMALIZED_NAME = {
    "title": TITLE_COLUMN,
    **{normalize_header(name): name for name in MAPPING_TARGET_LABELS},
}
_HEADER_REGEXES = {
    name: re.compile(f"{normalize_header(name)}|{column.header_pattern}")
    for name, column in INPUT_COLUMNS.items()
}


def guess_column(header: str, candidates: Iterable[str] = INPUT_COLUMNS) -> str | None:
    """Return the first of `candidates` whose pattern matches `header`, or None."""
    text = normalize_header(header)
    return next((name for name in candidates if _HEADER_REGEXES[name].fullmatch(text)), None)


def is_export(headers: Sequence[str]) -> bool:
    """Return whether `headers` start with the columns of a Triage export."""
    return [normalize_header(header) for header in headers[:3]] == [
        normalize_header(name) for name in EXPORT_LEADING_COLUMNS
    ]


def list_export_headers(headers: Sequence[str]) -> list[str]:
    """Return the headers that an export added to its input's. Empty for any other file."""
    if not is_export(headers):
        return []
    # An export's own columns end with `model`, apart from the machine-readable ones.
    end = headers.index("model") + 1 if "model" in headers else len(headers)
    return [
        header
        for index, header in enumerate(headers)
        if header in (RECORD_COLUMN, MAPPING_COLUMN)
        or (index < end and header in EXPORT_ONLY_COLUMNS)
    ]


def get_heading(header: str, headers: Sequence[str]) -> str:
    """Return `header` as the form had it, without the prefix that an export may have added."""
    heading = header.removeprefix(INPUT_COLUMN_PREFIX)
    return heading if heading in EXPORT_ONLY_COLUMNS and is_export(headers) else header


def resolve_application_columns(
    headers: Sequence[str], mapping: ColumnMapping, warning_log: ParseWarningLog | None = None
) -> dict[str, str]:
    """Map each standard column, question key and `extra_*` key to its header.

    A header that `mapping` omits is resolved by its name.
    """
    mapping = normalize_mapping(headers, mapping)
    resolved = _resolve_mapped_columns(headers, mapping)
    mapped_columns = set(resolved)
    unmapped = [header for header in headers if header not in mapping]
    for name, header in _guess_item_columns(unmapped, "price" in resolved).items():
        resolved.setdefault(name, header)
    for header in sorted(unmapped, key=lambda header: header not in INPUT_COLUMNS):
        column_name = (
            derive_extra_key(header)
            if _is_extra_header(header)
            else _COLUMNS_BY_NORMALIZED_NAME.get(normalize_header(header))
        )
        if not column_name or column_name in ITEM_COLUMNS or header in resolved.values():
            continue
        if (
            column_name in resolved
            and warning_log
            and column_name not in mapped_columns
            and not is_export(headers)
        ):
            warning_log.add_warning(
                "it is not used, as {} has the same name",
                None,
                header,
                quote_excerpt(resolved[column_name]),
            )
        resolved.setdefault(column_name, header)
    return resolved


def resolve_cart_columns(
    headers: Sequence[str], mapping: ColumnMapping, id_header: str = "id"
) -> dict[str, str]:
    """Map each cart column to its header, guesses included. Empty if this is no cart table."""
    cart_columns = ("id", *ITEM_COLUMNS)
    mapping = normalize_mapping(headers, mapping)
    resolved = {
        mapping[header]: header for header in headers if mapping.get(header) in cart_columns
    }
    # If both exist, `id` numbers the lines and `project_id` is the key, so try that first.
    candidate_headers = sorted(
        (header for header in headers if header not in resolved.values()),
        key=lambda header: (
            not re.fullmatch("(application|project)id", normalize_header(header)),
            normalize_header(header) not in (normalize_header(id_header), *cart_columns),
        ),
    )
    for header in candidate_headers:
        if (
            name := "id"
            if normalize_header(header) == normalize_header(id_header)
            else guess_column(header, cart_columns)
        ):
            resolved.setdefault(name, header)
    return resolved if "id" in resolved and resolved.keys() & {"description", "price"} else {}


def list_text_columns(headers_by_column: dict[str, str]) -> list[str]:
    """Return the resolved columns that hold an applicant's written answers."""
    return [
        name
        for name in headers_by_column
        if name in TEXT_COLUMNS or name.startswith(QUESTION_PREFIX)
    ]


def has_text_column(headers_by_column: dict[str, str]) -> bool:
    """Return whether a question or any of `TEXT_COLUMNS` is resolved to a header."""
    return bool(list_text_columns(headers_by_column))


def compute_effective_mapping(headers: Sequence[str], mapping: ColumnMapping) -> ColumnMapping:
    """Return the target of every header, whether it is mapped or resolved by its name."""
    mapping = normalize_mapping(headers, mapping)
    targets = dict.fromkeys(headers, PASSTHROUGH_TARGET)
    for name, header in resolve_application_columns(headers, mapping).items():
        targets[header] = mapping.get(header, name if name in INPUT_COLUMNS else EXTRA_TARGET)
    return targets


def normalize_mapping(headers: Sequence[str], mapping: ColumnMapping) -> ColumnMapping:
    """Return `mapping` with keys spelt as in `headers`, and targets as standard names."""
    headers_by_key = {normalize_header(header): header for header in reversed(headers)}

    def resolve_header(header: str) -> str:
        return header if header in headers else headers_by_key.get(normalize_header(header), header)

    return {
        resolve_header(header): _TARGETS_BY_NORMALIZED_NAME.get(normalize_header(name), name)
        for header, name in mapping.items()
    }


def validate_mapping(mapping: ColumnMapping, headers: Sequence[str], file_name: str) -> None:
    """Raise `TriageError` for an unknown or repeated target, or for a missing header."""
    headers_by_target: dict[str, str] = {}
    for header, target in mapping.items():
        if target not in MAPPING_TARGET_LABELS:
            raise TriageError(
                f"{file_name}: {quote_excerpt(header)} cannot be mapped to "
                f"{quote_excerpt(target)}, "
                f"only to one of {', '.join(MAPPING_TARGET_LABELS)}."
            )
        # The resources file may be the one that has an id or item column.
        if header not in headers and target not in ("id", *ITEM_COLUMNS):
            raise create_missing_column_error(file_name, header)
        if header in headers and (target in INPUT_COLUMNS or target == EXTRA_TARGET):
            name = derive_extra_key(header) if target == EXTRA_TARGET else target
            if headers_by_target.setdefault(name, header) != header:
                raise TriageError(
                    f"{file_name}: {quote_excerpt(headers_by_target[name])} and "
                    f"{quote_excerpt(header)} are both mapped to {name}."
                )


def create_missing_column_error(file_name: str, header: str) -> TriageError:
    """Return the error for a mapped `header` that the file lacks."""
    return TriageError(
        f"{file_name} has no column {quote_excerpt(header)}, which the mapping names."
    )


def _guess_item_columns(headers: Sequence[str], has_price: bool) -> dict[str, str]:
    """Return the item columns if a unit price shows that the table has one row per item."""
    resolved = {
        name: header for header in reversed(headers) if (name := guess_column(header, ITEM_COLUMNS))
    }
    return resolved if has_price or ("price" in resolved and len(resolved) > 1) else {}


def _is_extra_header(header: str) -> bool:
    words = split_header_words(header)
    return len(words) > 1 and words[0] == EXTRA_TARGET


def derive_extra_key(header: str) -> str:
    """Return the key of a column that is named `extra_*` or mapped to `EXTRA_TARGET`."""
    return EXTRA_PREFIX + "_".join(split_header_words(header)[_is_extra_header(header) :])


def _resolve_mapped_columns(headers: Sequence[str], mapping: ColumnMapping) -> dict[str, str]:
    resolved: dict[str, str] = {}
    keyed_headers: dict[str, list[str]] = {QUESTION_PREFIX: [], EXTRA_PREFIX: []}
    for header in headers:
        target = mapping.get(header)
        if target in INPUT_COLUMNS:
            resolved[target] = header
        elif target in QUESTION_TARGETS:
            keyed_headers[QUESTION_PREFIX].append(header)
        elif target == EXTRA_TARGET or (target in EXTRA_TARGETS and _is_extra_header(header)):
            resolved[derive_extra_key(header)] = header
        elif target in EXTRA_TARGETS:
            keyed_headers[EXTRA_PREFIX].append(header)
    for prefix, group in keyed_headers.items():
        keys = derive_unique_keys([get_heading(header, headers) for header in group], prefix)
        resolved = dict(zip(keys, group, strict=True)) | resolved
    return resolved
