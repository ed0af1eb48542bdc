"""What catalogues call things, and what teachers call them.

Model files do not store these lists: changing one changes their scores.
"""

# Each line is a product category: its names | broader names | models and catalogue terms.
# A name in the writing matches a cart line that has any word of the category. A broader name is
# weak evidence, since essays use it for other things too. A model matches only itself.
PRODUCT_CATEGORIES = """
tablet kindle ereader | device pad | ipad fire galaxy nook
laptop netbook | computer desktop device | chromebook macbook imac thinkpad ideapad inspiron celeron
camera cam camcorder gopro webcam || presenter dslr eos powershot nikon fujifilm instax
lens || telephoto zoom
| memory | sdxc sdhc microsd sandisk
headphone headset earphone earbud earmuff || airpods muff
microphone mic ||
speaker stereo boombox | listening | soundbar cassette
television tv | monitor | hdtv uhd
projector || lumens
printer || laserjet officejet deskjet inkjet
ink toner cartridge ||
charger | charging | adapter
robot robotics || ozobot sphero mindstorms cubelets
lego || duplo
sleeve pouch protector | case cover bag | otterbox
backpack bookbag || jansport
rug carpet | mat |
chair stool beanbag cushion couch sofa bench rocker | seat | hokki disc ottoman futon lounger
workstation | table desk |
shelf shelves shelving bookcase bookshelf bookshelves | organizer storage |
bin tub basket cubby cabinet | storage container organizer | tote drawer caddy
easel | stand |
whiteboard | board |
lamp | lighting | torchiere
magazine subscription || storyworks
novel | book | paperback hardcover
dictionary thesaurus ||
notebook journal ||
snack | food | granola cracker pretzel applesauce cereal popcorn chips
jersey uniform shirt pinnie || vest
| instrument | ukulele guitar drum xylophone glockenspiel violin trumpet clarinet flute
"""

# In a catalogue entry these describe the product. In an essay they are there by chance.
MODIFIER_WORDS = """
adjustable aluminum american assortment audio compact double durable electric electronic extra fit
folding hand handle heavy home indoor inflatable issue kit learning life lightweight metal min
mobile natural order outdoor pair plastic play portable power professional project ready safety
single smart soft spring stage steel strong support system teach top true washable wide wireless
wood wooden world
"""

# On a line that has one of `COMPUTER_WORDS`, `SPECIFICATION_WORDS` do not name a product.
COMPUTER_WORDS = """
celeron chromebook emmc ghz ideapad imac inspiron ipad kindle laptop macbook netbook ssd thinkpad
"""
SPECIFICATION_WORDS = """
core display drive dual flash graphics memory notebook processor quad screen solid space state
storage touch
"""

BOOK_WORDS = "book novel textbook storybook biography anthology literature library title"

# One pack of these never costs hundreds, unless it comes with something durable.
CONSUMABLE_WORDS = """
chalk crayon eraser folder glue highlighter marker paper pen pencil staple sticker tape tissue wipe
"""
