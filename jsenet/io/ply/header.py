"""Fits any letters, spaces and line ends into the plain ASCII header that plyfile asks for."""

import io
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes

_LONGEST_HEADER = 2**20  # bytes
_ESCAPED_LETTER = re.compile(r"_u[0-9A-F]{4}|_U0[0-9A-F]{5}")
_QUOTED_BYTES = re.compile(rb"(%[89A-F][0-9A-F])+")


def quoted(text: bytes) -> bytes:
    """In ASCII, as a URL has it: `Tür` gives `T%C3%BCr`."""
    return re.sub(rb"[\x80-\xff]", lambda byte: b"%%%02X" % byte[0][0], text)


def unquoted(text: bytes) -> bytes:
    """The reverse of `quoted`."""
    return _QUOTED_BYTES.sub(lambda run: unquote_to_bytes(run[0]), text)


def storable_name(name: str) -> str:
    """A field's name as other programs accept it in a header: `Tür 2` gives `T_u00FCr_2`."""
    escaped = re.sub(r"[^\x00-\x7f]", _escaped_letter, name)
    return re.sub(r"[^!-~]|:", "_", escaped)  # plyfile cannot write a colon.


def _escaped_letter(letter: re.Match[str]) -> str:
    code = ord(letter[0])
    return f"_u{code:04X}" if code <= 0xFFFF else f"_U{code:06X}"


def readable_name(name: str) -> str:
    """A property's name with its letters back, whether they were `quoted` or escaped."""
    text = unquoted(name.encode()).decode(errors="replace")
    if "\ufffd" in text:  # Bytes that are no UTF-8 stay quoted.
        return name
    return _ESCAPED_LETTER.sub(_unescaped_letter, text)


def _unescaped_letter(escape: re.Match[str]) -> str:
    letter = chr(int(escape[0][2:], 16))
    return letter if letter.isprintable() and not letter.isascii() else escape[0]


class TidyHeader(io.BufferedReader):
    """Reads as the file does, but with a header of plain ASCII lines.

    Attributes:
        header: those lines, before they are `quoted`.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        start = super().read(_LONGEST_HEADER)
        # After a lone carriage return, a line feed would be the first byte of the data.
        line_end = rb"\r" if re.match(rb"ply\r[^\n]", start) else rb"\r*\n"
        last_line = re.search(rb"[\r\n][ \t]*end_header[ \t]*" + line_end, start)
        if not last_line:
            self.close()
            raise ValueError("its header has no end_header line")
        text = start[: last_line.end()].removeprefix(b"\xef\xbb\xbf").replace(b"\0", b" ")
        self.header = b"".join(line.strip() + b"\n" for line in text.splitlines() if line.strip())
        self._unread = io.BytesIO(quoted(self.header))
        self.seek(last_line.end())

    def read(self, size: int | None = -1) -> bytes:
        return self._unread.read(size) or super().read(size)
