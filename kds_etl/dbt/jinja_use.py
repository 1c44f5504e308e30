"""What a node's Jinja does, directly or through macros. Only its words are read, so this errs towards finding a use."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from jinja2 import Environment, TemplateSyntaxError

_QUERIES = frozenset({"run_query(", "statement(", "load_relation(", "load_cached_relation("})
_ADAPTER_WITHOUT_QUERIES = frozenset({"adapter.dispatch", "adapter.quote", "adapter.type"})
# Compiling once would fix these for all tenants and times.
_CHANGING = frozenset(
    {"this", "run_started_at", "invocation_id", "now(", "today(", "utcnow(", "random", "flags", "target[", "= target"}
    | {".schema", ".database", *(f"target.{name}" for name in ("dbname", "path", "host", "user"))}
)


class JinjaUse:
    def __init__(self, macros: Mapping[str, Mapping[str, Any]]) -> None:
        # By each name that can call them: `duckdb__x` is what `x` dispatches to.
        self._macros: defaultdict[str, list[str]] = defaultdict(list)
        for macro in macros.values():
            for name in {macro["name"], macro["name"].split("__", 1)[-1]}:
                self._macros[f"{name}("].append(macro["macro_sql"])

    def needs_dbt(self, node: Mapping[str, Any]) -> str | None:
        """Why its SQL cannot be compiled ahead of a run, if it cannot."""
        words = self._words(node)
        asks_adapter = any(word.startswith("adapter.") for word in words - _ADAPTER_WITHOUT_QUERIES)
        if asks_adapter or words & _QUERIES:
            return "queries the warehouse as it compiles"
        return next((f"uses `{word.strip('([= ')}`" for word in sorted(words & _CHANGING)), None)

    def reads_graph(self, node: Mapping[str, Any]) -> bool:
        """Its SQL may then change with any other node."""
        return "graph" in self._words(node)

    def _words(self, node: Mapping[str, Any]) -> set[str]:
        arguments = (node.get("test_metadata") or {}).get("kwargs", {})
        texts = [node.get("raw_code", ""), *(value for value in arguments.values() if isinstance(value, str))]
        words: set[str] = set()
        for text in texts:
            new = _words_of(text) - words
            words |= new
            texts += [sql for word in new for sql in self._macros.get(word, ())]
        return words


@cache
def _words_of(text: str) -> frozenset[str]:
    """Each name, and its uses: `name(`, `name[`, `name.attribute`, `.attribute` and `= name`."""
    tokens = ["", *_tokens(text), "", ""]
    words = set()
    for before, token, after, last in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False):
        if after == "(":
            words.add(f"{token}(")
        if (token, after) == ("dispatch", "("):
            words.add(last.strip("'\"") + "(")
        if before == ".":
            words.add(f".{token}")
        elif after == ".":
            words |= {token, f"{token}.{last}"}
        else:
            words |= {token, f"{token}{after}" if after == "[" else f"{before} {token}"}
    return frozenset(words)


def _tokens(text: str) -> Iterator[str]:
    with suppress(TemplateSyntaxError):
        for _, kind, value in Environment().lex(text):
            if kind in ("name", "operator", "string"):
                yield value
