"""Text files as people save them."""

import codecs

from doggedly.core.errors import DoggedlyError


def decode_file(data: bytes, name: str) -> str:
    """A BOM, then UTF-8, then a guess that favours Windows-1252, which detectors often miss."""
    for mark, encoding in ((codecs.BOM_UTF32_LE, "utf-32"), (b"\xff\xfe", "utf-16"), (b"\xfe\xff", "utf-16")):
        if data.startswith(mark):
            return data.decode(encoding, errors="replace")
    if b"\0" not in data:
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError:
            pass
    from charset_normalizer import from_bytes

    guesses = from_bytes(data)
    western = (guess for guess in guesses if "cp1252" in guess.could_be_from_charset)
    best = next(western, None) or guesses.best()
    if best is None:
        raise DoggedlyError(f"{name} is not a text file. Save it as UTF-8 text.")
    return str(best)
