"""How much of real documents' text the readers keep, beside plain use of the libraries.

    python -m benchmarks.research_reading --pdf FILE --html FOLDER     # one text in both forms
    python -m benchmarks.research_reading --docx FILE...               # mammoth too, if it is installed

For a PDF, it looks for the HTML edition's sentences as it would for quotes. For Word, it looks for each
paragraph's text as the XML has it, notes and headers included.
"""

import argparse
import gzip
import importlib.util
import io
import random
import re
import time
import zipfile
from pathlib import Path

import docx
import pypdfium2
from lxml import etree

from doggedly.documents.extract import extract
from doggedly.documents.quotes import normalise
from doggedly.documents.ranking import sentences


def pdfium(data):
    text = "\n".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(data))
    return text.replace("\ufffe", "")


def python_docx(data):
    document = docx.Document(io.BytesIO(data))
    cells = [cell for table in document.tables for row in table.rows for cell in row.cells]
    return "\n".join(each.text for each in [*document.paragraphs, *cells])


def mammoth(data):
    import mammoth

    return mammoth.extract_raw_text(io.BytesIO(data)).value


def doggedly(data):
    return extract(data, "a").text


def paragraphs(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = filter(
            re.compile(r"word/(document|\w+notes|comments|header|footer)\d*\.xml").match, archive.namelist()
        )
        found = [p for name in parts for p in etree.fromstring(archive.read(name)).iter("{*}p")]
    texts = ("".join(t.text or "" for t in p.iter("{*}t")) for p in found if p.find(".//{*}p") is None)
    return {text for text in texts if re.search(r"[^\W\d]{3}", text)}


def compare(files, readers, fold):
    for reader in readers:
        start, found = time.process_time(), 0
        for data, wanted in files:
            try:
                text = fold(reader(data))
            except Exception:
                continue
            found += sum(fold(each) in text for each in wanted)
        total = sum(len(wanted) for _, wanted in files)
        print(f"{reader.__name__:12} {found} of {total}, {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pdf", type=Path)
    parser.add_argument("--html", type=Path)
    parser.add_argument("--docx", type=Path, nargs="+", default=[])
    arguments = parser.parse_args()
    if arguments.pdf:
        pages = [extract(page.read_bytes(), page.name).text for page in sorted(arguments.html.glob("*.html"))]
        plain = [s for page in pages for s in sentences(page) if re.fullmatch(r"[A-Z][\w ,'’-]{60,200}\.", s)]
        data = arguments.pdf.read_bytes()
        data = gzip.decompress(data) if arguments.pdf.suffix == ".gz" else data
        compare([(data, random.Random(0).sample(plain, min(500, len(plain))))], [pdfium, doggedly], normalise)
    if files := [(data, paragraphs(data)) for data in map(Path.read_bytes, arguments.docx)]:
        others = [mammoth] if importlib.util.find_spec("mammoth") else []
        # Marks for notes and struck-out words are no loss.
        compare(files, [python_docx, *others, doggedly], lambda text: re.sub(r"\[\^\w+\]|\W", "", text))
