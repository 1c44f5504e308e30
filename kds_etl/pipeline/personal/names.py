"""Finds names in text by their hashes, so that a name can be blanked without being kept."""

import hashlib
import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise

BLANK = "***"
# Accents and vowel signs, which `\w` leaves out.
_MARKS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0eff\u3099\u309a"
# JSON and XML may escape an accented letter, a space or an apostrophe, and JSON within JSON does it twice.
_LETTER = (
    rf"(?:[^\W_]|[{_MARKS}]|\\+u(?i:00[c-f][\da-f]|0[1-9a-f][\da-f]{{2}}|[13-9a-cf][\da-f]{{3}}|d[0-7][\da-f]{{2}})"
    r"|&#(?i:(?!8[12]\d\d;)(?:19[2-9]|[2-9]\d\d|\d{4,5})|x0*(?:[c-f][\da-f]|[1-9a-f][\da-f]{2}|[13-9a-f][\da-f]{3}));)"
)
# An escape that is no letter.
_SIGN = rf"(?!{_LETTER})(?:\\+u[\da-fA-F]{{4}}|\\+[nrt]|&#?\w+;)"
_WORD = re.compile(rf"{_SIGN}|({_LETTER}++)")
# It includes what parts two cells, since a first and a last name often have a column each.
_GAP = rf"(?:[ \xa0\u3000.'\u2018\u2019\u201c\u201d(),;|\t-]|\\*\"|{_SIGN}){{1,6}}"
_START = rf"(?:(?<=\\[nrt])|(?<=\\u00[0-9abAB]\w)|(?<=\\u20\w\w)|(?<![\w<\\{_MARKS}])(?<!</))"
# The second part spares the keys of JSON.
_END = rf"(?!{_LETTER}|_)(?!\\*\"\s*:)"
_NEXT_CELL = re.compile(r",(?! )|[;|\t\"]")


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

    def is_spelt(self, words: Sequence[str]) -> bool:
        is_likely = [_hint(self.salt, word) for word in words] == self.hints
        return is_likely and _digest(self.salt, " ".join(words)) == self.digest


def words_of(text: str) -> list[str]:
    """Without case or accents."""
    return [_plain(word) for word in _WORD.findall(text) if word]


def blank_names(names: Sequence[Forgotten], texts: list[str], spared: Collection[str] = ()) -> list[str]:
    """A name stays where it is part of one of the `spared` phrases, as Caesar is of Caesar salad."""
    spellings = {word: _plain(word) for word in set(_WORD.findall("\n".join(texts))) if word}
    phrases = _phrases(spared, spellings)
    for salt in {name.salt for name in names}:
        own = [name for name in names if name.salt == salt]
        hints = {hint for name in own for hint in name.hints}
        if likely := [
            each for each, plain in spellings.items() if not each.isdecimal() and _hint(salt, plain) in hints
        ]:
            word = _any_of(likely)
            run = re.compile(rf"{_START}(?:\d+{_GAP})?{word}(?:{_GAP}(?:{word}|\d+))*{_END}")
            texts = [_blank_text(own, run, phrases, text) for text in texts]
    return texts


def _any_of(words: Collection[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))})"


def _phrases(spared: Collection[str], spellings: Mapping[str, str]) -> re.Pattern[str] | None:
    """Finds them however the texts spell their words."""
    if not spared:
        return None
    written = defaultdict(list)
    for word, plain in spellings.items():
        written[plain].append(word)
    present = [words for phrase in spared if (words := words_of(phrase)) and all(word in written for word in words)]
    between = rf"(?:{_SIGN}|[\W_]){{1,12}}?"
    each = [between.join(_any_of(written[w]) for w in words) for words in sorted(present, key=len, reverse=True)]
    return re.compile(rf"{_START}(?:{'|'.join(each)})(?!{_LETTER})") if each else None


def _blank_text(names: Sequence[Forgotten], run: re.Pattern[str], phrases: re.Pattern[str] | None, text: str) -> str:
    is_xml = text[:100].lstrip("\ufeff \r\n\t").startswith("<")
    spared = {n for found in phrases.finditer(text) for n in range(*found.span())} if phrases else set()
    return run.sub(partial(_blank_run, names, spared, is_xml), text)


def _blank_run(names: Sequence[Forgotten], spared: set[int], is_xml: bool, run: re.Match[str]) -> str:
    """`run` is words that may each be part of a name."""
    text, hidden = run.string, set[tuple[int, int]]()
    found = [match for match in _WORD.finditer(text, *run.span()) if match[1]]
    for name in names:
        for start in range(len(found) - len(name.hints) + 1):
            words = found[start : start + len(name.hints)]
            is_needed = all(word.start() in spared for word in words) or (is_xml and _is_markup(words))
            if not is_needed and any(map(name.is_spelt, _orders(words))):
                hidden.update(word.span() for word in words)
    blanked = run[0]
    for first, last in sorted(hidden, reverse=True):
        blanked = blanked[: first - run.start()] + BLANK + blanked[last - run.start() :]
    return blanked


def _orders(words: Sequence[re.Match[str]]) -> Iterator[list[str]]:
    """As they stand, and turned at a comma, as in "de Vries, Jan"."""
    plain, text = [_plain(word[1]) for word in words], words[0].string
    gaps = [text[word.end() : after.start()] for word, after in pairwise(words)]
    # A number beside a name is more likely another cell.
    if not any(map(str.isdecimal, plain)):
        yield plain
        yield from ([*plain[n:], *plain[:n]] for n, gap in enumerate(gaps, 1) if gap == ", " or _NEXT_CELL.search(gap))
    elif not any(map(_NEXT_CELL.search, gaps)):
        yield plain


def _is_markup(words: Sequence[re.Match[str]]) -> bool:
    """Within a tag, only an attribute's value that has several words can be a name."""
    text, start, end = words[0].string, words[0].start(), words[-1].end()
    if (opening := text.rfind("<", 0, start)) <= text.rfind(">", 0, start) or text.startswith("<![CDATA[", opening):
        return False
    is_quoted = text.count('"', opening, start) % 2 and '"' not in text[start:end]
    return not (is_quoted and " " in text[start:end])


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
