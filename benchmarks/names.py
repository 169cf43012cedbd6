"""Do names that an English-Hindi translator never saw come out in Devanagari?"""

import argparse
from difflib import SequenceMatcher

import regex

import heedful

_NEAR = 0.5  # of the letters shared with the usual spelling
SENTENCES = {  # written for this check; the spellings are model-labelled
    "Raghav goes to school in Delhi.": "राघव",
    "Tanvika bought a new book.": "तन्विका",
    "Charulata is my sister.": "चारुलता",
    "I met Devesh at the station.": "देवेश",
    "Kavindra lives in a small house.": "कविंद्र",
    "My friend Sunaina is a doctor.": "सुनैना",
    "Please call Nishkarsh tomorrow.": "निष्कर्ष",
    "Pranjal plays cricket every day.": "प्रांजल",
    "We went to Hardoli by train.": "हरदोली",
    "Harshita works in a bank.": "हर्षिता",
    "Where is Lokesh?": "लोकेश",
    "Bhumija and her mother are at home.": "भूमिजा",
    "The teacher gave Yamini a pen.": "यामिनी",
    "Dorian likes tea.": "डोरियन",
    "Clarinda opened the door.": "क्लैरिंडा",
    "Jatin is learning English.": "जतिन",
    "This is Malvika's car.": "मालविका",
    "Zubair was born in a village.": "जुबैर",
    "Kolbert wrote a letter to his father.": "कोलबर्ट",
    "Why is Rupanshi crying?": "रूपांशी",
    "Gurleen wants to become a pilot.": "गुरलीन",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.names", description=__doc__)
    parser.add_argument("model")
    likeness = []
    results = heedful.load(parser.parse_args().model).translate(list(SENTENCES))
    for (sentence, name), result in zip(SENTENCES.items(), results, strict=True):
        words = regex.findall(r"[\p{Devanagari}]+", result.text)
        likeness.append(max((SequenceMatcher(None, name, word).ratio() for word in words), default=0))
        print(f"{likeness[-1]:.2f}\t{sentence}\t{result.text}")
    near, exact = sum(value >= _NEAR for value in likeness), likeness.count(1)
    print(f"Of {len(likeness)} names, {near} are recognisable, and {exact} have their usual spelling.")


if __name__ == "__main__":
    main()
