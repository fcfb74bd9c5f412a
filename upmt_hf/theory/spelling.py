"""The names of notes. A spelling is a place on the line of fifths: F is -1, C 0 and F# 6."""

ROOTS = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
FIFTHS = "FCGDAEB"  # the letters in the order of their sharps
SIGNS = {-1: "b", 0: "", 1: "#"}  # by alteration
MOST_SHARPS = 7  # or flats, in a key signature

_FLATTEST_PLAIN = -5  # D flat, so that the plainest signatures run from five flats to six sharps
_FLATTEST_USUAL = -4  # from a major key's tonic: A flat in C, and not G sharp


def split_name(name: str) -> tuple[str, int]:
    """The letter and the alteration, in semitones, of a name such as "Bb"."""
    sharps, flats = (sum(map(name[1:].count, signs)) for signs in ("#♯", "b♭"))
    return name[0].upper(), sharps - flats


def semitones_above_c(name: str) -> int:
    """Of a name such as "F#" or "Bb"; "Cb" is -1."""
    letter, alter = split_name(name)
    return ROOTS.index(letter) + alter


def place_of(name: str) -> int:
    """A name's place on the line of fifths."""
    letter, alter = split_name(name)
    return FIFTHS.index(letter) - 1 + len(FIFTHS) * alter


def place_from(flattest: int, pitch: int) -> int:
    """A pitch's place among the twelve from `flattest` up."""
    return flattest + (7 * pitch - flattest) % 12


def note_at(place: int) -> tuple[str, int]:
    """The letter and the alteration at a place."""
    alter, letter = divmod(place + 1, len(FIFTHS))
    return FIFTHS[letter], alter


def spelled(pitch: int, sharps: int = 0) -> str:
    """A note's name under a key signature of so many sharps, flats being negative: 8 is "G#" in A and "Ab" in F."""
    flattest = min(max(sharps + _FLATTEST_USUAL, place_of("Cb")), place_of("G"))  # which rules out double accidentals
    letter, alter = note_at(place_from(flattest, pitch))
    return letter + SIGNS[alter]


def moved_signature(sharps: int, semitones: int) -> int:
    """The plainest key signature so many semitones above another."""
    return place_from(_FLATTEST_PLAIN, signature_tonic(sharps) + semitones)


def signature_tonic(sharps: int) -> int:
    """The pitch class of the major key that has a signature."""
    return 7 * sharps % 12


def signature_alter(letter: str, sharps: int) -> int:
    """What a key signature does to a letter: 1 sharpens it and -1 flattens it."""
    return (sharps + 6 - FIFTHS.index(letter)) // len(FIFTHS)
