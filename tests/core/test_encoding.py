import codecs
import subprocess
import sys

import pytest

from doggedly.core.encoding import encoding_of


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (b"", "utf-8"),
        (b"x = 1\r\n\ty = 2\n", "ascii"),
        ("name = 'Zoë'\n".encode(), "utf-8"),
        ("name = 'Zoë'\n".encode("utf-8-sig"), "utf-8-sig"),
        ("name = 'Zoe and all her friends'\n".encode("utf-16-le"), "utf-16-le"),
        (b"# -*- coding: iso-8859-15 -*-\nx = 1\n", "iso-8859-15"),
        (b"%PDF-1.4\n1 0 obj\n", None),
    ],
)
def test_text_is_plain_unless_its_bytes_say_otherwise(data, encoding):
    found = encoding_of(data)
    assert (found and codecs.lookup(found).name) == (encoding and codecs.lookup(encoding).name)


def test_plain_text_does_not_load_the_detector():
    script = "import sys; from doggedly.core.encoding import encoding_of; "
    script += "print(encoding_of(b'x = 1'), encoding_of(b'Zo\\xc3\\xab'), 'chardet' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "ascii utf-8 False\n"
