"""Names from MIDI files, which state no encoding, made safe to show."""

import re
from contextlib import suppress

_LONGEST = 80
# Encodings to try in turn, each with what a name must show to be believed.
_ENCODINGS = {
    "utf-8-sig": r"",
    "cp932": r"[\u3041-\u30ff]|^[^\uff61-\uff9f]*[\u4e00-\u9fff]{2}[^\uff61-\uff9f]*$",  # Shift-JIS
    "gb2312": r"[\u4e00-\u9fff]{2}",
}


def readable(name: bytes) -> str:
    """A short single line without control characters, in the likeliest encoding."""
    return "".join(filter(str.isprintable, " ".join(_decode(name)[:_LONGEST].split()))).strip()


def _decode(name: bytes) -> str:
    for encoding, sign in _ENCODINGS.items():
        with suppress(UnicodeDecodeError):
            if re.search(sign, (text := name.decode(encoding))[:_LONGEST]):
                return text
    return name.decode("cp1252", errors="replace")
