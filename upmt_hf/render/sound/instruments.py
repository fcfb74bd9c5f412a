"""The built-in synthesizer's instruments, and the General MIDI programs that each one stands for."""

from dataclasses import replace

from upmt_hf.render.sound.tones import Timbre

# fmt: off
PIANO = Timbre(
    slope=1.45, brightness=4400, attack=0.003, release=0.3, struck_at=0.12, stiffness=3e-4, body=((45, -10), (2400, 4)),
    decay=2.2, damping=0.3, aftersound=0.28, detuning=0.9, knock=0.05,
)
ELECTRIC_PIANO = Timbre(
    slope=1.7, brightness=1700, attack=0.003, release=0.15, decay=1.3, damping=2.5, aftersound=0.3, knock=0.02,
)
HARPSICHORD = replace(PIANO, slope=1.0, brightness=6000, release=0.12, struck_at=0.14, stiffness=3e-5, damping=0.2)
VIBRAPHONE = Timbre(
    slope=2.0, brightness=4000, attack=0.002, release=0.6, ratios=(1, 4, 10), decay=0.9, damping=2.0, knock=0.02,
)
MARIMBA = replace(VIBRAPHONE, release=0.3, decay=4.5, damping=12, knock=0.05)
BELL = replace(VIBRAPHONE, ratios=(1, 2, 4, 5.4, 8.9), brightness=6000, decay=1.0, damping=0.5)
ORGAN = Timbre(
    slope=0.8, brightness=3000, attack=0.02, release=0.1, ratios=(1, 2, 3, 4, 6, 8), players=2, detuning=4,
)
ACCORDION = Timbre(slope=0.9, brightness=3000, attack=0.04, release=0.09, evens=0.6, players=2, detuning=9)
NYLON_GUITAR = Timbre(
    slope=1.5, brightness=3600, attack=0.003, release=0.3, struck_at=0.18, stiffness=2e-5, body=((200, 2),),
    decay=1.9, damping=1.0, aftersound=0.15, detuning=0.6, knock=0.04,
)
STEEL_GUITAR = replace(NYLON_GUITAR, slope=1.15, brightness=6000, struck_at=0.14, damping=0.3)
DRIVEN_GUITAR = Timbre(
    slope=0.8, brightness=3200, attack=0.005, release=0.08, evens=0.6, body=((2000, 4),), decay=0.4, damping=0.05,
)
HARP = replace(NYLON_GUITAR, slope=1.8, release=1.2, struck_at=0.37, body=())
PIZZICATO = replace(NYLON_GUITAR, release=0.3, decay=8, damping=10, aftersound=0)
BASS = Timbre(
    slope=1.5, brightness=2200, attack=0.006, release=0.09, struck_at=0.2, decay=2.4, damping=8, aftersound=0.2,
    knock=0.02,
)
VIOLIN = Timbre(
    slope=1.1, brightness=4200, attack=0.07, release=0.18, body=((480, 3), (1400, -5), (2600, 4)), vibrato=14,
    breath=0.008,
)
STRINGS = replace(VIOLIN, slope=1.2, brightness=3600, attack=0.11, release=0.7, players=3, detuning=9, vibrato=6)
PAD = Timbre(slope=1.4, brightness=1700, attack=0.25, release=1.0, players=3, detuning=7)
CHOIR = replace(PAD, slope=1.3, brightness=2200, attack=0.1, release=0.6, body=((650, 8), (2800, 5)), vibrato=12)
TRUMPET = Timbre(slope=0.5, brightness=2300, attack=0.03, release=0.1, body=((1200, 5),), vibrato=4)
HORN = Timbre(slope=0.8, brightness=1100, attack=0.05, release=0.16, body=((450, 5),), players=2, detuning=3)
SAXOPHONE = Timbre(
    slope=0.9, brightness=2800, attack=0.035, release=0.1, body=((650, 4),), vibrato=9, breath=0.015,
)
OBOE = Timbre(slope=0.7, brightness=2500, attack=0.03, release=0.09, body=((1150, 9),), vibrato=7, breath=0.004)
CLARINET = Timbre(slope=0.8, brightness=3100, attack=0.04, release=0.1, evens=0.15, vibrato=2, breath=0.008)
FLUTE = Timbre(slope=1.6, brightness=2100, attack=0.05, release=0.13, vibrato=9, breath=0.018)
SQUARE_LEAD = Timbre(slope=1.0, brightness=3600, attack=0.01, release=0.08, evens=0.05, players=2, detuning=5)
SAW_LEAD = replace(SQUARE_LEAD, evens=1)
TIMPANI = replace(MARIMBA, slope=0.8, ratios=(1, 1.5, 1.98, 2.44), release=0.8, knock=0.2)

# Each stands for the programs from its own up to the next. Sound effects stay silent.
_FROM_PROGRAM = {
    0: PIANO, 4: ELECTRIC_PIANO, 6: HARPSICHORD, 8: BELL, 11: VIBRAPHONE, 12: MARIMBA, 14: BELL, 15: STEEL_GUITAR,
    16: ORGAN, 20: ACCORDION, 24: NYLON_GUITAR, 25: STEEL_GUITAR, 26: NYLON_GUITAR, 27: STEEL_GUITAR, 28: PIZZICATO,
    29: DRIVEN_GUITAR, 31: BELL, 32: BASS, 40: VIOLIN, 44: STRINGS, 45: PIZZICATO, 46: HARP, 47: TIMPANI, 48: STRINGS,
    52: CHOIR, 55: PIZZICATO, 56: TRUMPET, 58: HORN, 59: TRUMPET, 60: HORN, 61: TRUMPET, 64: SAXOPHONE, 68: OBOE,
    70: HORN, 71: CLARINET, 72: FLUTE, 80: SQUARE_LEAD, 81: SAW_LEAD, 82: FLUTE, 84: SAW_LEAD, 85: CHOIR, 86: SAW_LEAD,
    88: PAD, 98: BELL, 99: PAD, 104: STEEL_GUITAR, 108: MARIMBA, 109: OBOE, 110: VIOLIN, 111: OBOE, 112: BELL,
    114: MARIMBA, 116: TIMPANI, 119: None,
}
# fmt: on
INSTRUMENTS: list[Timbre | None] = [
    _FROM_PROGRAM[max(first for first in _FROM_PROGRAM if first <= program)] for program in range(128)
]
