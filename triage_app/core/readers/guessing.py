"""Guessing the target of each unmapped column from its header and its values.

Headers decide wherever they can, so that a small file and a large one get the same guesses.
"""

from collections.abc import Sequence

import pyarrow as pa

from triage_app.core.readers import heading_patterns as patterns
from triage_app.core.readers.column_profile import ColumnProfile
from triage_app.core.readers.columns import (
    CART_NUMERIC_COLUMNS,
    CATEGORY_TARGET,
    INPUT_COLUMNS,
    ITEM_COLUMNS,
    LABEL_COLUMN,
    NUMBER_TARGET,
    PASSTHROUGH_TARGET,
    ROLES_BY_TARGET,
    SUBMITTED_COLUMN,
    TEXT_COLUMNS,
    TITLE_COLUMN,
    ColumnMapping,
    guess_column,
    list_export_headers,
    normalize_header,
    resolve_application_columns,
)

_TARGETS_BY_ROLE = {role: target for target, role in ROLES_BY_TARGET.items()}
_GENERAL_CATEGORY_COLUMNS = (
    "school_state",
    "project_subject_categories",
    "project_subject_subcategories",
)
_CLASSROOM_CATEGORY_COLUMNS = ("teacher_prefix", "project_grade_category")
_PREVIOUS_COUNT_COLUMN = "teacher_number_of_previously_posted_projects"
_ESSAY_LAYOUT_COLUMNS = (*TEXT_COLUMNS[1:], "resource_description", "resource_lines")
_MAX_CODE_OPTIONS = 30
_MIN_PHRASE_WORDS = 3


def guess_mapping(cells: pa.Table, mapping: ColumnMapping) -> ColumnMapping:
    """Return a target for each header that is not mapped, resolved by name or to be carried."""
    headers = cells.column_names
    resolved = resolve_application_columns(headers, mapping)
    skipped_headers = {*mapping, *resolved.values(), *list_export_headers(headers)}
    profiles = {
        header: ColumnProfile.from_cells(cells[header])
        for header in headers
        if header not in skipped_headers
    }
    guesser = _ColumnGuesser(headers, resolved)
    guesses: ColumnMapping = {}
    if SUBMITTED_COLUMN not in resolved and (time_header := _find_time_header(profiles)):
        guesses[time_header] = SUBMITTED_COLUMN
    for header, profile in profiles.items():
        if (
            header not in guesses
            and (target := guesser.guess_target(header, profile)) != PASSTHROUGH_TARGET
        ):
            guesses[header] = target
    if TITLE_COLUMN not in (*resolved, *guesses.values()):
        guesses |= dict.fromkeys(_list_item_name_headers(profiles)[:1], TITLE_COLUMN)
    return {header: guesses[header] for header in headers if header in guesses}


def infer_question_target(heading: str) -> str:
    """Return the key of `ROLES_BY_TARGET` that suits the question with `heading`."""
    return _TARGETS_BY_ROLE[patterns.infer_role(heading)]


def _list_item_name_headers(profiles: dict[str, ColumnProfile]) -> list[str]:
    """Return the headers "Name" and "Project", unless their values may be people's names."""
    return [
        header
        for header, profile in profiles.items()
        if patterns.to_phrase(header) in ("name", "project", "proposal")
        and profile.mean_word_count >= _MIN_PHRASE_WORDS
        and not (profile.is_proper_name or profile.is_contact)
        and not profile.matches_mostly(r".*\.")
    ]


def _find_time_header(profiles: dict[str, ColumnProfile]) -> str | None:
    """Return the header that most probably holds the time of submission."""
    phrases = {
        header: patterns.to_phrase(header)
        for header, profile in profiles.items()
        # A workbook's date may be a serial number, and a database's a Unix time.
        if profile.is_date or profile.matches_mostly(r"[3-6]\d{4}\.\d{3,}|1\d{9}(\d{3})?(\.0)?")
    }
    for pattern in (*patterns.SUBMISSION_TIMES, *patterns.SURVEY_TIMES):
        for header, phrase in phrases.items():
            if (
                pattern.search(phrase)
                and not patterns.REVIEW_VALUE.search(phrase)
                and not patterns.ADDRESSES_APPLICANT.search(phrase)
                # Without a time of day, "End date" is the project's.
                and (
                    pattern not in patterns.SURVEY_TIMES
                    or profiles[header].matches_mostly(r"(?!.*\b00:00:00).*\d:\d\d.*")
                )
            ):
                return header
    return None


class _ColumnGuesser:
    """Guesses one column at a time, and assigns each standard column at most once."""

    def __init__(self, headers: list[str], resolved: dict[str, str]) -> None:
        self._first_header = headers[0]
        self._used_columns = set(resolved)
        self._has_item_rows = not self._used_columns.isdisjoint(ITEM_COLUMNS)
        # Only a file that already resembles the DonorsChoose layout is guessed onto its essays.
        self._has_essay_layout = any(
            guess_column(header, TEXT_COLUMNS) in TEXT_COLUMNS
            and normalize_header(header).startswith(("essay", "projectessay", "projectresource"))
            for header in headers
        ) or any(resolved.get(name) == name for name in TEXT_COLUMNS)
        self._is_classroom = self._has_essay_layout or any(
            patterns.CLASSROOM.search(patterns.to_phrase(header)) for header in headers
        )

    def guess_target(self, header: str, profile: ColumnProfile) -> str:
        phrase = patterns.to_phrase(header)
        target = (
            self._guess_key_column(header, phrase, profile)
            or self._guess_text_column(header, phrase, profile)
            or self._guess_value_column(header, phrase, profile)
        )
        if target in INPUT_COLUMNS:
            self._used_columns.add(target)
        return target

    def _guess_key_column(self, header: str, phrase: str, profile: ColumnProfile) -> str | None:
        """Return the id, applicant or label column that `header` holds, if any."""
        is_code = profile.is_identifier and not profile.is_contact and not profile.is_date
        is_unique = profile.distinct_fraction > 0.8 or self._has_item_rows
        is_id_header = (
            header == "#"
            or patterns.APPLICATION_ID.search(phrase)
            or (
                header == self._first_header
                and patterns.IDENTIFIER.search(phrase)
                and not (patterns.APPLICANT_ID.search(phrase) or patterns.PERSONAL.search(phrase))
            )
        )
        is_label = patterns.LABEL.search(phrase) or (
            profile.is_outcome and not patterns.ADDRESSES_APPLICANT.search(phrase)
        )
        candidates = {
            "id": is_id_header and is_unique and profile.values and profile.mean_word_count < 3,
            "teacher_id": is_code and patterns.APPLICANT_ID.search(phrase),
            # Survey tools have a "Status" column of their own, such as "IP Address".
            LABEL_COLUMN: is_label
            and (profile.is_outcome or profile.matches_mostly("(?i)[01]|yes|no|true|false")),
        }
        return next(
            (name for name, is_match in candidates.items() if is_match and self._is_free(name)),
            None,
        )

    def _guess_text_column(self, header: str, phrase: str, profile: ColumnProfile) -> str | None:
        if profile.is_numeric or profile.is_date or profile.is_contact:
            return None
        is_option = profile.is_choice and len(profile.values) >= 10 and not profile.is_prose
        if patterns.TITLE.search(phrase) and self._is_free(TITLE_COLUMN):
            is_salutation = profile.matches_mostly(r"(?i)(mrs?|ms|miss|mx|dr|prof)\.?")
            return PASSTHROUGH_TARGET if is_salutation else TITLE_COLUMN
        if (
            profile.is_declaration
            or patterns.LONG_PERSONAL.search(phrase)
            or (
                patterns.REVIEW_TEXT.search(phrase)
                and not patterns.ADDRESSES_APPLICANT.search(phrase)
            )
        ):
            return PASSTHROUGH_TARGET
        is_yes_or_no = profile.matches_mostly("(?i)yes|no|true|false|[tfyn]")
        if is_yes_or_no:
            return None
        if self._has_essay_layout and (name := self._guess_free(header, _ESSAY_LAYOUT_COLUMNS)):
            return name
        is_open_question = (
            patterns.OPEN_QUESTION.search(phrase) or guess_column(header, TEXT_COLUMNS[2:])
        ) and not is_option
        is_long_option = patterns.CHOICE.search(phrase) and not profile.matches_mostly(".*[.!?].*")
        if is_open_question or (
            profile.is_prose and not (is_long_option and profile.mean_word_count < 15)
        ):
            return infer_question_target(header)
        return None

    def _guess_value_column(self, header: str, phrase: str, profile: ColumnProfile) -> str:
        if not profile.values or _is_never_input(phrase, profile):
            return PASSTHROUGH_TARGET
        if profile.is_numeric:
            names = (_PREVIOUS_COUNT_COLUMN, *CART_NUMERIC_COLUMNS) if self._is_classroom else ()
            if self._is_classroom and (
                name := self._guess_free(header, ["project_grade_category"])
            ):
                return name
            is_long_number = profile.matches_mostly(r"\d{9,}")
            return self._guess_free(header, names) or (
                PASSTHROUGH_TARGET if is_long_number else NUMBER_TARGET
            )
        classroom_names = _CLASSROOM_CATEGORY_COLUMNS if self._is_classroom else ()
        if name := self._guess_free(header, (*_GENERAL_CATEGORY_COLUMNS, *classroom_names)):
            return name
        if patterns.CHOICE.search(phrase):
            return CATEGORY_TARGET
        # Codes such as "B2" are options unless many of them occur.
        if profile.is_identifier and (
            len(set(profile.values)) > _MAX_CODE_OPTIONS
            or (profile.distinct_fraction == 1 and profile.matches_mostly(".{6,}"))
        ):
            return PASSTHROUGH_TARGET
        if profile.is_choice:
            return CATEGORY_TARGET
        if profile.is_proper_name:
            return PASSTHROUGH_TARGET
        if profile.mean_word_count >= _MIN_PHRASE_WORDS and profile.distinct_fraction > 0.9:
            return infer_question_target(header)
        return CATEGORY_TARGET

    def _guess_free(self, header: str, names: Sequence[str]) -> str | None:
        return guess_column(header, filter(self._is_free, names))

    def _is_free(self, name: str) -> bool:
        return name not in self._used_columns


def _is_never_input(phrase: str, profile: ColumnProfile) -> bool:
    """Return whether a column of short values identifies a person or records a review."""
    is_count = profile.is_numeric and phrase.startswith(("how many", "how much", "number of"))
    is_from_review = not patterns.ADDRESSES_APPLICANT.search(phrase) and (
        profile.is_outcome or patterns.REVIEW_VALUE.search(phrase)
    )
    is_personal = not is_count and any(
        pattern.search(phrase)
        for pattern in (
            patterns.PERSONAL,
            patterns.PERSONAL_SUBJECT,
            patterns.PROTECTED_ATTRIBUTE,
            patterns.IDENTIFIER,
            patterns.APPLICATION_ID,
            patterns.METADATA,
        )
    )
    return bool(is_from_review or is_personal or profile.is_date or profile.is_contact)
