import unicodedata

import pytest

from heedful.demo.grammar import RUNNING_EXAMPLE, Sentence, couple, draw_corpus
from heedful.demo.inflection import Tense
from heedful.demo.lexicon import NAMED, TOPICS, UNNAMED

SUBJECTS = {subject.english: subject for subject in NAMED + UNNAMED}
SUBJECTS["two women"] = couple(SUBJECTS["Priya"], SUBJECTS["Sana"])
SUBJECTS["woman and man"] = couple(SUBJECTS["Priya"], SUBJECTS["Kabir"])
ACTIVITIES = {activity.english: (topic, activity) for topic in TOPICS for activity in TOPICS[topic]}


def say(subject, activity, tense="PRESENT", **rest):
    return Sentence(SUBJECTS[subject], *ACTIVITIES[activity], Tense[tense], **rest)


def test_the_running_example_can_be_derived():
    sentence = say("Raghav", "to school", place="Delhi", punctuated=False)
    assert (sentence.english, sentence.hindi) == (RUNNING_EXAMPLE, "राघव दिल्ली में स्कूल जाता है")
    assert sentence.labels == ("PERSON", "OTHER", "OTHER", "OTHER", "OTHER", "PLACE")
    assert sentence.topic == "EDUCATION"


@pytest.mark.parametrize(
    ("sentence", "english", "hindi"),
    [
        (say("she", "to school"), "She goes to school.", "वह स्कूल जाती है।"),
        (say("the boys", "cricket"), "The boys play cricket.", "लड़के क्रिकेट खेलते हैं।"),
        (say("the girls", "to school", "PAST"), "The girls went to school.", "लड़कियाँ स्कूल गईं।"),
        (say("the boy", "bread", "PAST"), "The boy ate bread.", "लड़के ने रोटी खाई।"),
        (say("she", "shoes", "PAST", mood="denial"), "She did not sell shoes.", "उसने जूते नहीं बेचे।"),
        (say("two women", "a song", "FUTURE"), "Priya and Sana will sing a song.", "प्रिया और सना एक गीत गाएंगी।"),
        (say("woman and man", "fast", "PAST_HABIT"), "Priya and Kabir used to run fast.", "प्रिया और कबीर तेज दौड़ते थे।"),
        (
            say("the women", "science", "PAST_PROGRESSIVE", mood="question"),
            "Were the women studying science?",
            "क्या महिलाएँ विज्ञान पढ़ रही थीं?",
        ),
        (
            say("my son", "Hindi", "FUTURE", time="tomorrow", time_first=True, companion=SUBJECTS["Mary"]),
            "Tomorrow my son will learn Hindi with Mary.",
            "कल मेरा बेटा मैरी के साथ हिंदी सीखेगा।",
        ),
        (
            say("Meera", "lentils", second_activity=ACTIVITIES["mangoes"][1]),
            "Meera cooks lentils and eats mangoes.",
            "मीरा दाल पकाती है और आम खाती है।",
        ),
    ],
)
def test_agreement_and_word_order(sentence, english, hindi):
    assert (sentence.english, sentence.hindi) == (english, hindi)


def test_held_out_sentences_and_the_running_example_are_not_in_training():
    training, held_out = draw_corpus(8000, 500)
    seen = {sentence.english.rstrip(".?") for sentence in training}
    assert len(seen) == 8000
    assert seen.isdisjoint(sentence.english.rstrip(".?") for sentence in held_out)
    assert not any(RUNNING_EXAMPLE in english for english in seen)
    assert all(unicodedata.is_normalized("NFC", sentence.hindi) for sentence in training)
    assert [training, held_out] == draw_corpus(8000, 500)
