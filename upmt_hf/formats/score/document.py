"""A MusicXML file's bytes as an XML tree, within limits and without reading anything else."""

import io
import zipfile
import zlib
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from upmt_hf.errors import SongError

MAX_XML_BYTES = 32 * 2**20  # after unpacking
MAX_ELEMENTS = 1_000_000

_CONTAINER = "META-INF/container.xml"
_FROM_MUSESCORE = "this is a MuseScore file: open it there and choose File > Export > MusicXML"


def read_document(data: bytes) -> Element:
    """The <score-partwise> element of a plain or compressed file.

    Raises:
        SongError: The file is damaged, too large or no such score.
    """
    root = _parse(_unpack(data) if data.startswith(b"PK") else data)
    if root.tag == "museScore":
        raise SongError(_FROM_MUSESCORE)
    if root.tag == "score-timewise":
        raise SongError("timewise MusicXML is not read: export it again from a notation program")
    if root.tag != "score-partwise":
        raise SongError("this XML file is not a MusicXML score")
    return root


def _unpack(data: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
            if any(name.endswith(".mscx") for name in names):
                raise SongError(_FROM_MUSESCORE)
            if _CONTAINER in names:
                listed = _parse(_member(archive, _CONTAINER)).iter("rootfile")
                names = [path for file in listed if (path := file.get("full-path")) in names] + names
            scores = [name for name in names if name.lower().endswith((".xml", ".musicxml")) and name != _CONTAINER]
            if not scores:
                raise SongError("this archive holds no MusicXML score")
            return _member(archive, scores[0])
    except SongError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise SongError("the compressed score is damaged or locked") from error


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise SongError("the score is compressed in a way that MusicXML does not allow")  # and zipfile does not bound
    with archive.open(name) as file:
        content = file.read(MAX_XML_BYTES + 1)
    if len(content) > MAX_XML_BYTES:
        raise SongError(f"unpacked, the score is larger than the limit of {MAX_XML_BYTES // 2**20} MB")
    return content


def _parse(data: bytes) -> Element:
    """Expat fetches nothing unless it is told how. Entities, which scores never declare, could still swell."""

    def refuse_entities(*_: object) -> None:
        raise SongError("the XML declares entities, which MusicXML does not use")

    if data.count(b"<") > 2 * MAX_ELEMENTS:
        raise SongError(f"the score has more than the limit of {MAX_ELEMENTS:,} XML elements")
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entities
    try:
        parser.Parse(data.lstrip(), True)
    except SongError:
        raise
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise SongError(f"the XML is damaged: {error}") from error
    return builder.close()
