"""What a file's name says about how to read it, or why not to."""

from pathlib import PurePosixPath


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


PROSE = _suffixes("txt text md markdown mdx rst adoc asciidoc org tex") | {""}
DELIMITED = _suffixes("csv tsv tab")
HTML = _suffixes("html htm xhtml")
OFFICE = _suffixes("docx docm dotx pptx pptm xlsx xlsm")
OTHER_WORKBOOKS = _suffixes("xls xlsb ods")

ARCHIVE = "archives are not read; unpack it"
_UNREAD = {
    "this format is not read; save it as PDF, DOCX, XLSX, PPTX or text": _suffixes(
        "doc odt odp odg rtf epub pages numbers ppt one pst ost mbox vsdx parquet sqlite db"
    ),
    "pictures, sound and video are not read": _suffixes(
        "png jpg jpeg gif bmp tif tiff webp heic ico svg emf wmf mp3 wav m4a ogg flac mp4 mov avi mkv webm"
    ),
    ARCHIVE: _suffixes("zip tar tgz 7z rar bz2 xz zst jar whl"),
    "it is a program's own file, not a document": _suffixes(
        "css map lock woff woff2 ttf otf eot pyc so dll exe o a class inv"
    ),
}


def suffix(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


def why_not(name: str) -> str:
    """Nothing, for a file that is worth opening."""
    ending = ".map" if name.endswith((".min.js", "-lock.json", "searchindex.js")) else suffix(name)
    return next((cause for cause, suffixes in _UNREAD.items() if ending in suffixes), "")
