"""The words of the synthetic corpus, in English and Hindi."""

from typing import NamedTuple

from heedful.demo.inflection import Agreement, Tense, Verb

M, F, MP, FP = Agreement


class Subject(NamedTuple):
    english: str
    hindi: str
    agreement: Agreement
    ergative: str  # the form before a transitive verb in the simple past


class Activity(NamedTuple):
    verb: Verb
    english: str
    hindi: str
    object_agreement: Agreement | None = None  # None where the verb has no direct object


MEN = {
    "Raghav": "राघव", "Arjun": "अर्जुन", "Imran": "इमरान", "Kabir": "कबीर", "Mohan": "मोहन",
    "Rohit": "रोहित", "Joseph": "जोसेफ", "Vikram": "विक्रम", "Amit Shukla": "अमित शुक्ला",
}  # fmt: skip
WOMEN = {
    "Priya": "प्रिया", "Meera": "मीरा", "Sana": "सना", "Anita": "अनीता", "Kavya": "काव्या",
    "Radha": "राधा", "Mary": "मैरी", "Simran": "सिमरन", "Neha Verma": "नेहा वर्मा",
}  # fmt: skip
PLACES = {
    "Delhi": "दिल्ली", "Mumbai": "मुंबई", "Jaipur": "जयपुर", "Pune": "पुणे", "Chennai": "चेन्नई", "Patna": "पटना",
    "Bhopal": "भोपाल", "Kolkata": "कोलकाता", "Lucknow": "लखनऊ", "Goa": "गोवा", "London": "लंदन",
    "Uttar Pradesh": "उत्तर प्रदेश",
}  # fmt: skip

NAMED = [
    Subject(english, hindi, agreement, f"{hindi} ने")
    for names, agreement in ((MEN, M), (WOMEN, F))
    for english, hindi in names.items()
]
UNNAMED = [
    Subject("he", "वह", M, "उसने"),
    Subject("she", "वह", F, "उसने"),
    Subject("they", "वे", MP, "उन्होंने"),
    Subject("the boy", "लड़का", M, "लड़के ने"),
    Subject("the girl", "लड़की", F, "लड़की ने"),
    Subject("the boys", "लड़के", MP, "लड़कों ने"),
    Subject("the girls", "लड़कियाँ", FP, "लड़कियों ने"),
    Subject("the children", "बच्चे", MP, "बच्चों ने"),
    Subject("the women", "महिलाएँ", FP, "महिलाओं ने"),
    Subject("my son", "मेरा बेटा", M, "मेरे बेटे ने"),
    Subject("my sister", "मेरी बहन", F, "मेरी बहन ने"),
    Subject("our friends", "हमारे दोस्त", MP, "हमारे दोस्तों ने"),
]

_HABITS = {"every day": "हर दिन", "every week": "हर हफ्ते", "on Sundays": "रविवार को"}
TIMES = {
    Tense.PRESENT: _HABITS,
    Tense.PRESENT_PROGRESSIVE: {"now": "अभी", "today": "आज"},
    Tense.PAST: {"yesterday": "कल", "last week": "पिछले हफ्ते", "on Monday": "सोमवार को"},
    Tense.PAST_PROGRESSIVE: {"yesterday": "कल", "that day": "उस दिन"},
    Tense.PAST_HABIT: _HABITS,
    Tense.FUTURE: {"tomorrow": "कल", "next week": "अगले हफ्ते", "on Monday": "सोमवार को"},
}

BUY = Verb("buy", "buys", "buying", "bought", "खरीद")
COOK = Verb("cook", "cooks", "cooking", "cooked", "पका")
EAT = Verb("eat", "eats", "eating", "ate", "खा")
GO = Verb("go", "goes", "going", "went", "जा")
LISTEN = Verb("listen", "listens", "listening", "listened", "सुन")
LEARN = Verb("learn", "learns", "learning", "learned", "सीख")
PLAY_GAME = Verb("play", "plays", "playing", "played", "खेल")
PLAY_MUSIC = Verb("play", "plays", "playing", "played", "बजा")
RUN = Verb("run", "runs", "running", "ran", "दौड़")
SELL = Verb("sell", "sells", "selling", "sold", "बेच")
SING = Verb("sing", "sings", "singing", "sang", "गा")
STUDY = Verb("study", "studies", "studying", "studied", "पढ़")
TEACH = Verb("teach", "teaches", "teaching", "taught", "पढ़ा")
WATCH = Verb("watch", "watches", "watching", "watched", "देख")
WRITE = Verb("write", "writes", "writing", "wrote", "लिख")

TOPICS = {
    "EDUCATION": [
        Activity(GO, "to school", "स्कूल"),
        Activity(GO, "to college", "कॉलेज"),
        Activity(STUDY, "science", "विज्ञान", M),
        Activity(TEACH, "history", "इतिहास", M),
        Activity(LEARN, "Hindi", "हिंदी", F),
        Activity(WRITE, "essays", "निबंध", MP),
    ],
    "SPORT": [
        Activity(GO, "to the stadium", "स्टेडियम"),
        Activity(RUN, "fast", "तेज"),
        Activity(PLAY_GAME, "cricket", "क्रिकेट", M),
        Activity(PLAY_GAME, "hockey", "हॉकी", F),
        Activity(WATCH, "a match", "एक मैच", M),
        Activity(LEARN, "wrestling", "कुश्ती", F),
    ],
    "FOOD": [
        Activity(GO, "to a restaurant", "एक रेस्तरां"),
        Activity(EAT, "mangoes", "आम", MP),
        Activity(EAT, "bread", "रोटी", F),
        Activity(COOK, "vegetables", "सब्जियाँ", FP),
        Activity(COOK, "lentils", "दाल", F),
    ],
    "SHOPPING": [
        Activity(GO, "to the market", "बाजार"),
        Activity(BUY, "clothes", "कपड़े", MP),
        Activity(BUY, "a watch", "एक घड़ी", F),
        Activity(SELL, "shoes", "जूते", MP),
        Activity(SELL, "chairs", "कुर्सियाँ", FP),
    ],
    "MUSIC": [
        Activity(SING, "a song", "एक गीत", M),
        Activity(LISTEN, "to songs", "गीत", MP),
        Activity(PLAY_MUSIC, "the flute", "बाँसुरी", F),
        Activity(PLAY_MUSIC, "the tabla", "तबला", M),
        Activity(LEARN, "music", "संगीत", M),
    ],
}
