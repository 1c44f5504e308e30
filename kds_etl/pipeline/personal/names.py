"""Finds names in text by their hashes, so that a name can be blanked without being kept."""

import hashlib
import html
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

BLANK = "***"
# JSON and XML may escape an accented letter, a space or an apostrophe, and JSON within JSON does it twice.
_LETTER = (
    r"(?:[^\W_]|[\u0300-\u036f]|\\+u(?:00[c-fC-F]\w|0[1-9a-fA-F]\w\w|[13-9a-cA-C]\w{3})"
    r"|&#(?:19[2-9]|[2-7]\d\d|x0*[c-fC-F]\w|x0*[1-4]\w\w);)"
)
_GAP = r"(?:[ \xa0.'\u2019-]|, |&apos;|&#(?:39|x27|160);|\\+u(?:0027|00[aA]0|2019)){1,4}"
_WORD = re.compile(rf"\\+u(?:00[0-9abAB]\w|2\w{{3}})|\\+[nrt]|&(?:[a-z]+|#39|#x27|#160);|({_LETTER}++)")
_START = r"(?:(?<=\\[nrt])|(?<=\\u00[0-9abAB]\w)|(?<![\w<])(?<!</))"
# The second part spares the keys of JSON.
_END = rf"(?!{_LETTER}|_)(?!\\*\"\s*:)"


@dataclass(frozen=True)
class Forgotten:
    """`hints` are a few bits for each word, which many words share. They spare the slow hash for nearly all text."""

    salt: str
    hints: list[int]
    digest: str

    @classmethod
    def of(cls, name: str, salt: str) -> "Forgotten":
        words = words_of(name)
        return cls(salt, [_hint(salt, word) for word in words], _digest(salt, " ".join(words)))


def words_of(text: str) -> list[str]:
    """Without case or accents."""
    return [_plain(word) for word in _WORD.findall(text) if word]


def blank_names(names: Sequence[Forgotten], texts: list[str]) -> list[str]:
    spellings = {word: _plain(word) for word in set(_WORD.findall("\n".join(texts))) if word and not word.isdecimal()}
    for salt in {name.salt for name in names}:
        own = [name for name in names if name.salt == salt]
        hints = {hint for name in own for hint in name.hints}
        if likely := [word for word, plain in spellings.items() if _hint(salt, plain) in hints]:
            word = "|".join(map(re.escape, sorted(likely, key=len, reverse=True)))
            run = re.compile(rf"{_START}(?:\d+{_GAP})?(?:{word})(?:{_GAP}(?:{word}|\d+))*{_END}")
            texts = [run.sub(lambda found: _blanked(own, found[0]), text) for text in texts]  # noqa: B023
    return texts


def _blanked(names: Sequence[Forgotten], run: str) -> str:
    """`run` is words that may each be part of a name."""
    found = [match for match in _WORD.finditer(run) if match[1]]
    words, hidden = [_plain(match[1]) for match in found], set[int]()
    for name in names:
        for start in range(len(words) - len(name.hints) + 1):
            places = range(start, start + len(name.hints))
            orders = [[words[n] for n in places]]
            # As in "Doe, Jane". A number before a comma is more likely another cell.
            if run[found[start].end() :].startswith(",") and not any(map(str.isdecimal, orders[0])):
                orders.append([*orders[0][1:], orders[0][0]])
            for order in orders:
                is_likely = [_hint(name.salt, word) for word in order] == name.hints
                if is_likely and _digest(name.salt, " ".join(order)) == name.digest:
                    hidden.update(places)
    for n in sorted(hidden, reverse=True):
        run = run[: found[n].start()] + BLANK + run[found[n].end() :]
    return run


def _plain(word: str) -> str:
    if word.isascii() and word.isalnum():
        return word.lower()
    letters = html.unescape(re.sub(r"\\+u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), word))
    return "".join(c for c in unicodedata.normalize("NFKD", letters.casefold()) if not unicodedata.combining(c))


def _hint(salt: str, word: str) -> int:
    return int.from_bytes(hashlib.blake2s(word.encode(errors="replace"), key=salt.encode()).digest()[:2]) >> 4


@lru_cache(maxsize=4096)
def _digest(salt: str, name: str) -> str:
    """Slow, so that a list of names cannot cheaply be tried against it."""
    return hashlib.scrypt(name.encode(errors="replace"), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16).hex()
