"""Every weight of the default method. They were chosen on songs outside the test split, and by reading notation."""

# Composing
TEMPERATURE = 0.9  # lower, and two seeds often write the same line for a short favorite
PATTERN_REWARD = 4.0  # nats for going on with a pattern of the favorite, times its length so far: the paper's SMPI
LINE_MARGIN = 4  # semitones that a written line may reach past the one that it replaces

# Placing a quote. The unit is one beat of melody a semitone from the backing, which every listener notices.
CHORD_CHANGE = 0.2  # for each beat that the backing moves to the favorite's own chord
HELD_BACKING = 8.0  # times the unit where no backing note may step aside, so that every rub is heard
OTHER_CHORD = 0.1  # more for each beat on a chord that is neither song's
SPEED_CHANGE = 4.0  # for hearing the hook twice as fast or as slow as the favorite has it
RHYTHM_CHANGE = 0.3  # for each gap that a held rhythm changes, or that another metre makes awkward
OTHER_DEGREES = 2.0  # for a hook a fourth or fifth away from its own scale degrees
HEIGHT_CHANGE = 0.4  # for each semitone between the quote's mean and that of the line that it replaces
BEYOND_RANGE = 0.3  # for each semitone past the melody's range
CUT_SHORT = 1.0  # for each note that a pickup takes from the line before, and for each that lyrics split
CLIMAX_LOST = 2.0  # for replacing the song's highest held note
MID_SECTION = 8.0  # for a place that opens no section, where a listener does not expect a tune to begin
CROSSED_SECTIONS = 3.0  # for a chorus in a verse's place, or the other way round
HEARD_ONCE = 3.0  # for a place that does not return
OPENING_LOST = 6.0  # for a repeat of the song's own first line
FURTHER_HOOK = 7.0  # the most that a place may cost for a hook after the best
