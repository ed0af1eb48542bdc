"""Regular expressions for what a heading asks. They match the output of `to_phrase`."""

import re

from triage_app.core.readers.columns import split_header_words
from triage_model.data.schema import TextRole

_SUBJECT = (
    "(project|proposal|application|request|grant|programme|program|idea|initiative|campaign"
    "|activity|event|study)"
)


def to_phrase(heading: str) -> str:
    """Return the lower-case words of `heading`, without its number or a remark in parentheses."""
    heading = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", heading[:200])
    heading = re.sub(
        r"(?i)^\s*(q(uestion)? ?)?\d+[a-z]?[.):-]?\s+|(?<=\S) ?(\(.*|\[Q.*)", "", heading
    )
    return " ".join(split_header_words(re.sub(r"(?<=\w) ?#$", " number", heading)))


def _compile_words(*alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(alternatives)})\b")


APPLICATION_ID = re.compile(
    rf"^(({_SUBJECT}|response|submission|entry|record|respondent|case) ?)?"
    r"(id|uuid|ref|reference|reference number|number|no|code|token)$"
)
APPLICANT_ID = re.compile(
    r"^(teacher|applicant|user|proposer|author|submitter|requester|creator|organi[sz]ation|org)"
    r"( ?(acct|account))?( ?(id|ref|number))?$"
)
TITLE = re.compile(
    rf"^(title|headline)$|\b{_SUBJECT}( s)? (title|name|called)$"
    rf"|\b(title|name) (of|for) (\w+ ){{0,2}}{_SUBJECT}$|\b{_SUBJECT} an? (\w+ )?(title|name)$"
    r"|^(?!(job|contact|your|position|role|applicant|teacher) )\w+ title$|^title of "
)
# Most specific first.
SUBMISSION_TIMES = (
    _compile_words("submit(ted)?", "submission", "timestamp", "received", "applied"),
    _compile_words("created?", "creation", "posted", "recorded", "completion time", "entry date"),
    re.compile(r"^(application )?(date|time|date ?time)$"),
)
SURVEY_TIMES = (re.compile("^end (date|time)$"), re.compile("^start (date|time)$"))
LABEL = re.compile(
    rf"^((final|{_SUBJECT}|funding|review|submission) )?"
    r"((is )?(approved|funded|accepted|awarded)|outcome|label|status|decision|result|verdict)$"
)
# Written by reviewers, so absent from a new application.
REVIEW_TEXT = re.compile(
    r"^(notes?|comments?|remarks|feedback|decision|recommendation|status)$"
    r"|\b(reviewers?|assessors?|evaluators?|internal|admin|staff|office|panel|committee|judges?"
    r"|review|decision|officer)( \w+)? (notes?|comments?|feedback|remarks?|reasons?|rationale"
    r"|summary|use|assessment|views?|opinions?|recommendations?)\b"
    r"|\b(rejection|decline|denial) (reasons?|notes?)\b"
    r"|\breasons? for (the )?(rejection|declin\w+|denial|decision)\b"
)
REVIEW_VALUE = _compile_words(
    "status|stage|decision|decided|outcome|result|verdict|recommend(ed|ation)?|shortlist(ed)?",
    "approv(ed|al)|funded|awarded|award|granted|accepted|rejected|declined|selected|winner|paid",
    "scores?|rating|rank(ing)?|rubric|votes?|review(s|ed|ers?)?|assign(ed|ee|ments?)|labels?",
    "(mean|average|total|final) marks?",
    "got posted|pledged|raised|backers|donors|disbursed|distributed|(amount|funds?|total) received",
)
ADDRESSES_APPLICANT = _compile_words("you|your|we|our|how|what|which|describe|explain|requested")
PERSONAL = _compile_words(
    "names?|surname|job title|signature|signed|initials",
    "e ?mail|phone|telephone|mobile|cell|fax|contact",
    "address|street|zip|zipcode|post ?code|postal|website|url|links?|username",
    "birth|dob|ssn|ein|tax id|iban|bank|passport|upload|attach(ments?)?",
)
PERSONAL_SUBJECT = re.compile(
    r"^((your|lead|main|primary) )?(applicant|proposer|author|submitter|teacher|organi[sz]ation"
    r"|school|company|charity|institution|employer|owner|\w+ by)s?$"
)
# Personal details that can be as long as a written answer.
LONG_PERSONAL = re.compile(
    r"^(what is )?(\w+ ){0,3}((?<!you )(?<!we )(?<!to )(?<!will )(?<!it )address( line)?( \d)?"
    r"|contact (details|info|information)|names?)$|^(co )?(authors|proposers|applicants)$"
)
PROTECTED_ATTRIBUTE = re.compile(
    r"\b(gender|sex|race|ethnic\w*|religion|disability|pronouns|sexual orientation|nationality)\b"
    r"|^(your )?age$|\b(your age|old are you)\b"
)
IDENTIFIER = re.compile(
    r"\b(id|uuid|guid|token|ref|reference|code)$|^(?!total |the )(\w+ ){1,2}(number|no)$"
)
# What survey tools and data frames add to the answers.
METADATA = re.compile(
    r"^(unnamed \d+|column \d+|index|row|progress|duration|finished|response type"
    r"|distribution channel|user language|(location )?(latitude|longitude)|collector.*"
    r"|custom data.*|q recaptcha.*|last (modified|updated).*|browser|user agent|utm .*"
    r"|time taken|tags)$"
)
OPEN_QUESTION = re.compile(
    r"\b(describe|description|explain|tell us|summari[sz]e|summary|outline|essay|statement|story"
    r"|narrative|abstract|anything else|why|how (will|would|do|does|is))\b"
)
CHOICE = _compile_words(
    "category|type|kind|round|cycle|challenge|programme|program|fund|track|theme|topic|sector",
    "area|focus|region|country|county|city|district|level|size|year|which|select|choose|tick",
)
CLASSROOM = _compile_words("students?|pupils?|classrooms?|teachers?")
TEACHER = _compile_words("teachers?")
_SUMMARY = _compile_words(
    "summary|summari[sz]e|abstract|tagline|pitch|overview|blurb|need statement",
    "(one|1|a|single|two) (sentences?|line)|(short|brief) description",
)
_BACKGROUND = _compile_words(
    "experience|background|history|mission|qualifications?|bio(graphy)?|track record|expertise",
    "(about|describe) (you(rself)?|(your|the|my|our) (organi[sz]ation|team|group|community))",
    "who (are|is|do)|problem|(about|describe) (\\w+ )?students|^students|^team",
)


def infer_role(heading: str) -> TextRole:
    """Return the role of the question with `heading`, which is never `TITLE`."""
    phrase = to_phrase(heading)
    if _SUMMARY.search(phrase):
        return TextRole.SUMMARY
    return TextRole.BACKGROUND if _BACKGROUND.search(phrase) else TextRole.REQUEST
