"""What the embedded model knows about English before it sees an app."""


def words(text: str) -> frozenset[str]:
    """A set of words. An underscore joins the words of a phrase."""
    return frozenset(word.replace("_", " ") for word in text.split())


DETERMINERS = words("a an the my our your some this these those any")
PREPOSITIONS = words("to into onto from for of in on at by with about as near under until via around towards")
PRONOUNS = words("i me we us you myself it them that one ones him her his their its they he she")
AUXILIARIES = words(
    "is are am was were be been do does did have has had will would can could should shall may"
)
PARTICLES = words("in out up down on off")
QUESTION_WORDS = words("what which who whom whose when where why how")
SEPARATORS = words("and then also plus & , ; . ! ?")
COURTESIES = words(
    """please pls plz kindly thanks thank_you thx cheers just now too as_well right_now asap quickly immediately
    right_away straight_away preferably ideally"""
)
FILLERS = DETERMINERS | PREPOSITIONS | PRONOUNS | SEPARATORS | COURTESIES | words(": 's # - = ( )")
# Words that turn a command round or hang it on a condition. Nothing in an app can explain them away.
NEGATIONS = words(
    "not no never without except unless if or but instead neither nor none nothing maybe whether"
)
EVERYTHING = words("all everything every each whole entire")
VAGUE = words(
    """something anything someone somebody anyone somewhere stuff thing things few several many much more less
    fewer another other others else again later soon already yet there here off up down out back half double
    twice lot same both rest everyone everybody only so than very really"""
)
FUNCTION_WORDS = FILLERS | AUXILIARIES | QUESTION_WORDS | NEGATIONS | EVERYTHING | VAGUE | words("because")

# Padding in a request to be shown something: it narrows nothing.
SHOW_PADDING = words(
    """all everything current currently there here like many much got far so available existing details detail
    info information contents content left going look looks moment full whole up out come comes list anything
    something know see tell things stuff overview right history"""
)
# What a search is for anyway.
PRAISE = words(
    "good nice great decent interesting fun beautiful lovely cool suitable somewhere local nearby located"
)
FINDINGS = words("place spot option choice suggestion recommendation idea area ticket")
SMALL_TALK = words(
    """hi hello hey hiya howdy morning evening afternoon bye goodbye thanks thank cheers ok okay yes yeah yep
    sure no nope hmm hm um uh erm lol wow cool great nice fine good sorry wait help dunno idk whatever huh oops
    awesome perfect skip pass unsure unknown"""
)

# The first words of a command, with their particles. A verb may have several senses.
SENSES = {
    "add": words("add put insert append include throw_in toss_in pop chuck stick"),
    "buy": words("buy purchase order grab pick_up"),
    "create": words("create make new register enrol enroll sign_up set_up open file raise start submit"),
    "book": words("book reserve schedule arrange organise organize plan rent hire set_up sign_up"),
    "record": words(
        "record log note track report write jot save enter store remember note_down write_down jot_down"
    ),
    "remove": words(
        """remove delete drop erase discard cancel scrap ditch trash bin destroy forget take_out take_off
        take_away take_from put_back get_rid throw_out throw_away call_off cross_out"""
    ),
    "clear": words("clear empty wipe reset purge clear_out start_over"),
    "change": words("change set update edit modify adjust alter amend switch correct mark make_it make_that"),
    "move": words("move reschedule postpone shift push"),
    "show": words(
        """show list view display see get fetch read print tell give check describe retrieve review inspect
        browse look_at pull_up bring_up know open calculate compute count"""
    ),
    "search": words("search find lookup look look_up look_for query locate seek browse recommend suggest"),
    "send": words("send email mail message text notify tell ping write post forward share"),
    "transfer": words("transfer send move wire pay"),
    "pay": words("pay settle checkout check_out settle_up"),
    "use": words("apply use redeem enter"),
    "finish": words(
        """complete finish done resolve close tick tick_off check_off cross_off mark_done mark_complete
        mark_completed mark_finished mark_resolved mark_closed set_done"""
    ),
    "on": words("enable activate turn_on switch_on power_on put_on"),
    "off": words("disable deactivate turn_off switch_off power_off shut_off shut_down shutdown"),
    "start": words("start begin launch run execute kick_off"),
    "stop": words("stop halt end terminate kill abort shut_down shutdown"),
    "pause": words("pause suspend freeze"),
    "block": words("block freeze ban lock suspend"),
    "resume": words("resume continue unpause"),
    "restart": words("restart reboot relaunch"),
    "play": words("play listen hear watch stream put_on"),
    "assign": words("assign reassign allocate delegate give hand"),
    "approve": words("approve accept authorise authorize"),
    "reject": words("reject decline deny refuse turn_down"),
    "increase": words("increase raise boost extend turn_up bump bump_up"),
    "decrease": words("decrease reduce lower shorten turn_down"),
    "call": words("call phone ring dial"),
    "copy": words("copy duplicate clone"),
    "refund": words("refund reimburse pay_back"),
    "return": words("return give_back send_back bring_back"),
    "withdraw": words("withdraw take_out"),
    "deposit": words("deposit pay_in"),
    "mute": words("mute silence"),
    "ship": words("ship dispatch deliver"),
    "submit": words("submit send_in hand_in turn_in"),
    "sell": words("sell"),
    "go": words("go walk"),
    "schedule": words("schedule arrange"),
    "label": words("label tag"),
    "export": words("export download"),
    "invoice": words("invoice bill charge"),
    "remind": words("remind"),
    "draw": words("plot chart graph draw visualise visualize"),
}
# Senses that stand in for one another when the rest of the clause leaves no doubt.
KINDRED = [
    words(pair)
    for pair in (
        "add book", "add create", "add record", "add use", "add deposit", "add increase", "create book",
        "create record", "buy book", "show search", "change move", "remove clear", "on start", "off stop",
        "send ship", "go move",
    )
]  # fmt: skip
# To add one of these things is also to do the deed: adding a note is recording.
DEEDS = {
    "record": words("note memo expense entry"),
    "remind": words("reminder task todo"),
    "invoice": words("invoice bill"),
    "schedule": words("event meeting"),
    "label": words("label tag"),
}
OPERATORS = {"plus": "add", "+": "add", "minus": "subtract", "-": "subtract", "times": "multiply",
             "x": "multiply", "*": "multiply", "multiplied by": "multiply", "divided by": "divide",
             "/": "divide"}  # fmt: skip
READING_SENSES = words("show search")
ACQUIRING_SENSES = words("add buy create book play")
# Verbs that say no more than "I want".
LIGHT_VERBS = words("get give have take do make bring set place issue perform go proceed find")
STARTING_VERBS = words("run start begin trigger initiate")
TAKING_VERBS = words("get give have take bring find")
# Verbs of so many uses that, standing in for a tool's own, they need its noun: "open" a ticket, or a window.
BROAD_VERBS = LIGHT_VERBS | words(
    """open file raise start submit register set_up new enter track report plan cancel forget close
    log record save store send post note write"""
)
KNOWN_VERBS = frozenset(phrase.split()[0] for family in SENSES.values() for phrase in family)

SYNONYMS = [
    words(group)
    for group in (
        "basket cart trolley bag",
        "item product article",
        "quantity qty amount count number",
        "price cost much",
        "total sum subtotal owe cost bill much altogether",
        "balance money funds much",
        "offer deal discount promotion special sale bargain",
        "coupon voucher promo discount code",
        "stock availability inventory available left sell many",
        "hello hi greeting",
        "feed food",
        "people person guest adult passenger traveller traveler attendee seat party diner",
        "task todo to-do chore",
        "ticket issue bug case",
        "restaurant eat",
        "meeting event appointment",
        "booking reservation appointment",
        "calendar schedule agenda diary",
        "message email mail inbox text",
        "song track music tune playback playing",
        "movie film",
        "photo picture image pic",
        "light lamp lighting",
        "temperature thermostat heating heat degree temp",
        "weather forecast rain snow sunny warm hot cold",
        "flight fly",
        "transaction payment history statement",
        "expense spending spend",
        "customer client",
        "user account member",
        "folder directory",
        "ride cab taxi",
        "home house apartment flat",
        "status state progress where",
    )
]

# A parameter whose name holds one of the first words is introduced by one of the second.
CUES = [
    (words(names), words(cues))
    for names, cues in (
        ("to recipient destination dest target receiver payee assignee new", "to into onto"),
        ("end until checkout out return", "to until till through"),
        ("from source src origin sender old start departure checkin", "from"),
        ("city location place area region country room venue where address", "in at near around"),
        ("author artist director creator", "by from"),
        ("attendee participant guest invitee contact people", "with"),
        ("customer user owner person name assignee", "for"),
        ("owner", "belongs_to belonging_to owned_by"),
        ("subject topic query keyword term title", "about regarding"),
        (
            "query keyword term",
            "for on with mention mentions mentioning contain contains containing matching",
        ),
        ("language lang currency unit format", "to into in"),
        ("body message text content note comment description", "saying say says that :"),
        ("reason", "because because_of as since due_to for"),
        ("label tag extra topping option ingredient", "with"),
        ("title name label summary subject", "called named titled entitled :"),
        ("category tag label status priority role", "as under on for"),
        ("description", "for on"),
        ("list project folder playlist group team channel album", "to in into on from"),
        ("due deadline", "by due for before"),
        ("max maximum budget", "under below less_than up_to at_most within cheaper_than"),
        ("min minimum", "over above more_than at_least"),
        ("limit top count n", "top first last latest"),
        ("delta by step increment", "by"),
    )
]
TEXT_NAMES = words(
    """text message body content note comment description reason subject title query question summary task todo
    reminder memo prompt keyword term topic feedback what details"""
)
PERSON_NAMES = words(
    """to user username person recipient assignee owner customer contact attendee guest member author artist
    employee payee friend patient doctor participant who invitee manager driver student teacher
    client reviewer"""
)
KIND_NAMES = words("kind type species breed variety")
GOODS_NAMES = words("item product thing dish food drink article goods ingredient")
PLACE_NAMES = words("city location destination origin place country town address venue")
ID_NAMES = words("id ids code ref reference sku number no key index version isbn uuid zip postcode phone")
COUNT_NAMES = words("quantity qty count amount number num n units copies")
MONEY_NAMES = words("amount price cost budget total fee salary balance value tip limit sum payment bid")
DATE_NAMES = words("date day due deadline birthday checkin checkout")
SWITCH_NAMES = words("on enabled enable active state power status value")
# Where things are put. An app seldom names its own, and a user often does.
HOLDERS = words("basket cart trolley bag list order calendar system shopping")
CONTAINERS = words(
    """bottle can tin pack packet box bag jar carton loaf bunch bar tub piece unit copy head roll cup glass
    slice pot tube block punnet portion x"""
)
COMPOUNDS = words(
    """living_room dining_room sitting_room laundry_room guest_room utility_room family_room mac_and_cheese
    macaroni_and_cheese salt_and_vinegar cheese_and_onion fish_and_chips half_and_half gin_and_tonic
    sweet_and_sour rock_and_roll black_and_white bed_and_breakfast terms_and_conditions"""
)

# Unit: (what it measures, its size).
UNITS = {
    name: (dimension, size)
    for dimension, sizes in {
        "time": {"second sec secs": 1, "minute min mins": 60, "hour hr hrs h": 3600, "day night": 86400,
                 "week": 604800, "fortnight": 1209600},
        "months": {"month": 1, "year": 12},
        "mass": {"gram g": 1, "kilogram kilo kg": 1000},
        "volume": {"millilitre milliliter ml": 1, "litre liter l": 1000},
        "length": {"centimetre centimeter cm": 1, "metre meter": 100, "kilometre kilometer km": 100000},
        "miles": {"mile": 1},
        "usd": {"$ dollar usd buck": 100, "cent": 1},
        "gbp": {"£ pound gbp quid": 100, "pence": 1},
        "eur": {"€ euro eur": 100},
        "percent": {"% percent percentage pct": 1},
        "degrees": {"° degree": 1},
        "celsius": {"celsius": 1},
        "fahrenheit": {"fahrenheit": 1},
    }.items()
    for names, size in sizes.items()
    for name in names.split()
}  # fmt: skip
CURRENCIES = words("usd gbp eur")
