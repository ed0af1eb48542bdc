"""English word lists, general and specific to classroom requests."""

CONTRACTIONS = {"can't": ("can", "not"), "won't": ("will", "not"), "cannot": ("can", "not")}
CONTRACTION_SUFFIXES = {
    "n't": ("not",),
    "'re": ("are",),
    "'ve": ("have",),
    "'ll": ("will",),
    "'m": ("am",),
    "'d": ("would",),
    "'s": (),
}

STOP_WORDS = """
about above after again against ain all am an and any are aren as at be because been before being
below between both but by can could couldn did didn do does doesn doing don down during each few for
from further had hadn has hasn have haven having he her here hers herself him himself his how if in
into is isn it its itself just ll ma me mightn more most mustn my myself needn no nor not now of off
on once only or other our ours ourselves out over own re same shan she should shouldn so some such
than that the their theirs them themselves then there these they this those through to too under
until up us ve very was wasn we were weren what when where which while who whom why will with won
would wouldn you your yours yourself yourselves
"""

# Each entry is a verb followed by its irregular forms, which the stemmer does not reduce.
IRREGULAR_VERBS = """
arise arose arisen, awake awoke awoken, bear bore born borne, beat beaten, become became,
begin began begun, bend bent, bind bound, bite bit bitten, bleed bled, blow blew blown,
break broke broken, breed bred, bring brought, build built, burn burnt, buy bought, catch caught,
choose chose chosen, come came, deal dealt, dig dug, do done, draw drew drawn, dream dreamt,
drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
fight fought, find found, flee fled, fly flew flown, forget forgot forgotten,
forgive forgave forgiven, freeze froze frozen, get got gotten, give gave given,
go goes went gone, grind ground, grow grew grown, hang hung, hear heard, hide hid hidden,
hold held, keep kept, know knew known, lay laid, lead led, learn learnt, leave left, lend lent,
light lit, lose lost, make made, mean meant, meet met, mistake mistook mistaken,
overcome overcame, pay paid, rebuild rebuilt, ride rode ridden, ring rang rung, rise rose risen,
run ran, say said, see seen, seek sought, sell sold, send sent, shake shook shaken, shine shone,
shoot shot, show shown, sing sang sung, sink sank sunk, sit sat, sleep slept, slide slid,
speak spoke spoken, spend spent, spin spun, stand stood, steal stole stolen, stick stuck,
strike struck stricken, sweep swept, swim swam swum, swing swung, take took taken, teach taught,
tear tore torn, tell told, think thought, throw threw thrown, understand understood,
undertake undertook undertaken, wake woke woken, wear wore worn, weave wove woven,
withdraw withdrew withdrawn, write wrote written
"""

VAGUE_WORDS = "materials supplies items resources equipment things tools stuff various variety etc"

# Frequent in catalogue entries or in most essays, so they do not identify an item.
FILLER_WORDS = """
activity age assorted basic best big black blue box brand brown case child children class classic
classroom clear color complete count dark deluxe design dozen each easy edition education essential
extra feet free full gb grade gray great green grey help high inch include jumbo kid kit large
lb learn level light little long made make medium mini model multi need new one orange ounce oz
pack package per piece pink pk plus premium pro purple quality red school series set size small
standard student style super teacher three time two ultra use value version way white work year
yellow
"""

# Common in classroom requests, but missing from general dictionaries.
CLASSROOM_WORDS = """
adhd app apps audiobook audiobooks backpacks beanbag beanbags bluetooth bookcases boombox cardstock
chromebook chromebooks clipboards coding crayola cubbies decodable donorschoose earbuds ebook ebooks
ela ell ells esl esol expo fidgets flashcards google headsets hokki iep ieps ipad ipads ipod ipods
kahoot keyboarding kindergarteners kinders kinesthetic kinesthetically laminator laminating
lakeshore lego legos lenovo lexile macbook makerspace makerspaces makey manipulatives microsoft
mindset mindsets minecraft montessori multiage multisensory nonfiction osmo ozobot ozobots playdoh
playdough podcast podcasts powerpoint prek preschoolers realia reteach samsung schoolers schoolwide
sharpies smartboard smartphone smartphones sphero storybooks touchscreen underserved unifix usb
webcam website websites whiteboard whiteboards wifi youtube
"""
