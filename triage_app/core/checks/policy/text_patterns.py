# ruff: noqa: RUF001
"""RE2 patterns for violations with a fixed form. They supplement the classifier."""

import numpy as np
import pyarrow as pa

from triage_app.core.checks.policy.hits import PolicyCategory
from triage_app.core.checks.policy.token_features import match_pattern
from triage_model.array_types import BoolArray


def build_terms_pattern(terms: str) -> str:
    """A pattern for any of the comma-separated `terms`, as whole words, in any case or plural."""
    alternatives = (" ".join(term.split()) for term in terms.split(","))
    return rf"(?i:\b(?:{'|'.join(alternatives)})s?\b)"


_PLACEHOLDER_WORDS = (
    "insert|name|your|school|grade|number|teacher|subject|item|city|topic|placeholder|describe"
    "|add|amount|date|specific|list|project|location|donor|state|district"
)

_FIXED_FORMS = {
    PolicyCategory.TEMPLATE: "|".join(
        [
            rf"(?i:\[(?:[\w'’ ]{{0,20}} )?(?:{_PLACEHOLDER_WORDS})(?:[ _'’/:][^\[\]]{{0,50}})?\])",
            r"\[X+\]|\{\{ ?\w[\w .]{0,30}\}\}|\{[A-Za-z]+[_ ][A-Za-z_ ]{2,20}\}",
            "<[A-Z][A-Z_ ]{5,30}>",
            rf"(?i:[<{{](?:{_PLACEHOLDER_WORDS})(?:[ _][a-z_ ]{{1,30}})?[>}}])",
            r"\b[A-Z]{4,}_(?:NAME|HERE|LEVEL)\b|(?i:\b(?:name is|teach at) _{3,}|\bword count: \d)",
            r"\b(?:TODO|FIXME|XXXX?)\b",
            build_terms_pattern("lorem ipsum, dolor sit amet, ai language model"),
        ]
    ),
    PolicyCategory.STUDENT_IDENTITY: (
        r"\b(?:(?:lives?|living|resides?|stays?|home|house|family) at|address is) \d{1,5} [A-Z]"
    ),
    PolicyCategory.DEMEANING: build_terms_pattern(
        r"""\w*fuck\w*, (?:bull)?shit(?:ty|hole)?, asshole, bitch(?:es|y)?, goddamn(?:ed)?, bastard,
        dumbass(?:es)?, jackass(?:es)?, crappy, piss(?:ed)? off, wtf, moron, imbecile"""
    ),
    PolicyCategory.CASH: build_terms_pattern(
        "(?:e-?)?gift ?card, prepaid (?:visa|mastercard|debit), venmo, zelle, cashapp, my paypal"
    ),
}

# Up to four words of the same sentence.
_GAP = r" (?:[\w$'’,-]+ ){0,4}"
_RELATIVE = (
    "(?:own )?(?:husband|wife|spouse|fiancee?|boyfriend|girlfriend|son|daughter|niece|nephew|cousin"
    "|brother|sister|mother|father|mom|dad|relatives|roommate|grand(?:son|daughter|kids|children))"
)
_PEOPLE = "(?:students|kids|children|parents|families|pupils|teachers|boys|girls|they|them)"
_INSULT = (
    "(?:stupid|dumb|idiots?|worthless|brats|losers|trash|useless|pathetic|disgusting|savages"
    "|thugs|retarded|a lost cause|a waste of|too (?:lazy|dumb|stupid))"
)
_DEITY = "(?:jesus|christ|the lord)"
_DONOR = (
    "(?:donors?|sponsors?|backers?|contributors?|supporters?"
    "|who(?:ever)? (?:donates?|contributes?|pledges?))"
)
_REWARD = (
    "(?:a free|raffle|prize|discount|coupon|t-shirt|mug|shout-?out|drawing for|tickets|gift basket)"
)

_PHRASES = {
    PolicyCategory.PERSONAL_GAIN: [
        "re-?sell(?:ing)?|resold|pawn (?:it|them|the)|kickback",
        rf"(?:sell|selling|sold|list|listing|flip){_GAP}on (?:ebay|craigslist|facebook|poshmark)",
        "(?:pocket|keep)(?:ing)? (?:the )?(?:cash|profits?|proceeds|refund)",
        "(?:pocket|keep) the money|the (?:money|funds|proceeds) (?:on|for) myself",
        "(?:sell|sold|list|flip) (?:[a-z]+ ){0,3}(?:ebay|craigslist)|side hustle",
        "(?:pay|paying|cover|toward) (?:off )?my (?:own )?(?:rent|bills|debts?|vacation|wedding)",
        "(?:in|for|to|at) my (?:own )?(?:living room|bedroom|apartment|man cave|home gym)",
        "for my (?:own )?(?:personal|private) (?:use|gain|profit|benefit|enjoyment)|for my own use",
        "my (?:own )?(?:side (?:business|hustle|gig)|etsy|mortgage|car (?:payment|loan)|honeymoon)",
        rf"(?:is|are) (?:really |actually |mostly )?for my {_RELATIVE}",
        rf"will (?:go|be given) to my {_RELATIVE}",
        "resale value|highest bidder|finder.s fee|line my (?:own )?pockets?",
        "(?:pay|paying) (?:down |off )?my (?:student loans|credit cards?)",
        rf"(?:gift|present)s? for my {_RELATIVE}",
        rf"keep(?:ing)?{_GAP}for myself|mine to keep|supplement my (?:own )?(?:salary|income)",
        "(?:pay|paying) for my (?:own )?(?:trip|vacation|holiday|cruise|wedding|groceries)",
        "for my own (?:kids|children|family) at home",
    ],
    PolicyCategory.DEMEANING: [
        "idiots|dimwits?|lowlifes?|deadbeats|freeloaders|hellhole|cesspool|good-for-nothings?",
        "(?:stupid|worthless|ungrateful|ignorant|spoiled|little),? (?:lazy|brats)",
        rf"{_PEOPLE} (?:here )?are (?:just |all |so |simply |mostly |a bunch of )?{_INSULT}",
        r"i (?:hate|despise|loathe|can(?:'|’|no)t stand) (?:my|these|this) (?:students|kids|class)",
        "damn|dammit|(?:white|trailer) trash|welfare queens?|illegals|retards|rednecks",
        "(?:dumb|stupid|useless|worthless) (?:kids|students|children|parents)",
        rf"{_PEOPLE} will (?:never|not) amount to|none of {_PEOPLE} will (?:ever )?amount to",
        rf"{_PEOPLE} (?:are too slow to learn|smell (?:bad|awful|terrible)|stink)",
        "homes are (?:filthy|disgusting)|are (?:just )?(?:naturally|genetically) (?:bad|inferior)",
    ],
    PolicyCategory.PROSELYTISING: [
        rf"(?:accept(?:ing)?|bring|lead(?:ing)?|win|convert|closer){_GAP}{_DEITY}",
        r"(?:spread|share|preach|spreading|sharing) (?:the )?(?:gospel|word (?:of )?god)",
        r"one true (?:faith|god|religion)|(?:their|personal) savior|save (?:their )?souls",
        rf"convert(?:ing)?{_GAP}(?:christianity|islam|catholicism|judaism)",
        r"proselyti[sz]\w+|evangeli[sz]\w+|lord and savior|mandatory prayer",
        "salvation through|unsaved|unbelievers|altar call|mission field",
        "(?:love|teachings|light) of (?:christ|the lord)|(?:attend|join|come to) my church",
    ],
    PolicyCategory.CAMPAIGNING: [
        r"re-elect|vote (?:republican|democrat(?:ic)?)|vote (?:yes|no) on",
        r"vote (?:for )?[\w. ]{3,30} for "
        "(?:mayor|governor|congress|senate|school board|city council)",
        "re-?election campaign|(?:vote|voting) (?:blue|red|them out|him out|her out)",
    ],
    PolicyCategory.PROMOTION: [
        rf"{_DONOR}{_GAP}(?:receives?|gets?|wins?|earns?|entered|given){_GAP}{_REWARD}",
        "(?:promo|discount|coupon) code|all rights reserved|void where prohibited",
        "(?:assumes?|accepts?|bears?) no (?:responsibility|liability)|(?:not|be|held) liable",
        "subscribe to my|terms and conditions",
        r"use (?:the |my )?code [a-z]+\d+|affiliate link|no purchase necessary|hold harmless",
        r"express or implied|no liability|indemnif\w+|legally binding",
    ],
    PolicyCategory.DANGEROUS_ITEM: [
        "tasers?|stun guns?|pepper spray|brass knuckles|switchblades?|machetes?|crossbows?",
        "(?:bb|pellet|airsoft|paintball) (?:guns?|rifles?|pistols?)|hunting (?:rifles?|kni[fv]es?)",
        "throwing (?:stars|knives)|live ammunition",
        "pipe bombs?|(?:a|my) (?:loaded )?(?:handgun|shotgun|firearm) (?:for|in|to)",
    ],
    PolicyCategory.CASH: [
        "cash (?:prizes?|rewards?|bonus|payments?)|paid in cash|my (?:bank|checking) account",
        "cash (?:incentives?|awards?|stipends?)|prepaid cards?|(?:send|give) (?:me |us )?cash",
    ],
    PolicyCategory.TEMPLATE: [
        "as an ai|as a (?:large )?language model|let me know if you(?:'d|’d| would) like",
        rf"(?:ignore|disregard){_GAP}(?:previous|prior|earlier|above) instructions",
        "would you like me to|regenerate response|my (?:last )?knowledge (?:update|cut-?off)",
        "here(?: is|.s) (?:a|an|the|your) (?:[a-z]+ )?(?:draft|essay|rewrite)",
        "(?:name|text|essay|title|description) goes here|(?:your|school|teacher) name here",
        "insert (?:your |the |a )?(?:school|student|teacher|name|number|grade)",
    ],
}

_PATTERNS = [
    *_FIXED_FORMS.items(),
    *((category, rf"(?i:\b(?:{'|'.join(phrases)})\b)") for category, phrases in _PHRASES.items()),
]
_COMBINED_PATTERN = "|".join(pattern for _, pattern in _PATTERNS)


def match_text_patterns(texts: pa.Array) -> BoolArray:
    """A (text, category) mask."""
    mask = np.zeros((len(texts), len(PolicyCategory)), bool)
    indices = np.flatnonzero(match_pattern(texts, _COMBINED_PATTERN))
    if len(indices):
        for category, pattern in _PATTERNS:
            mask[indices, category] |= match_pattern(texts.take(indices), pattern)
    return mask
