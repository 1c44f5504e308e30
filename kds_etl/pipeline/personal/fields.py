"""Blanks fields by their names in JSON and XML. It edits the text, since parsing it would respell numbers."""

import re
from collections.abc import Collection

from kds_etl.pipeline.personal.names import BLANK

# Those of any source, besides its own and the settings'.
USUAL_FIELDS = (
    *(
        f"{who}{what}"
        for who in ("customer", "guest", "server", "employee", "staff", "cashier")
        for what in ("", "_name")
    ),
    *(f"{who}{what}" for who in ("", "customer_", "guest_") for what in ("phone", "phone_number", "email", "address")),
    *("first_name", "last_name", "full_name", "tab_name", "email_address", "delivery_address", "card_holder_name"),
)
_ABOUT_PEOPLE = re.compile(r"note|comment|message|instruction|guest|customer|server|employee|staff|cashier", re.I)


def is_about_people(column: str) -> bool:
    """Whether a name in a loaded column is a person's, and not that of a dish or a store."""
    return bool(_ABOUT_PEOPLE.search(column))


def field_key(name: str) -> str:
    """Case, spaces and punctuation do not matter."""
    return re.sub(r"[\W_]", "", name.casefold())


def blank_fields(fields: Collection[str], texts: list[str]) -> list[str]:
    """`fields` come from `field_key`."""
    name = "(?:" + "|".join("[ _-]?".join(map(re.escape, field)) for field in fields) + ")"
    patterns = {
        rf'("{name}"\s*:\s*")(?:[^"\\]|\\.)++"': rf'\1{BLANK}"',
        # JSON within a string, as in a queue's wrapper.
        rf'(?<!\\)(\\"{name}\\"\s*:\s*\\")(?:\\\\\\.|\\\\[^\\]|\\[^"\\]|[^"\\])++\\"': rf'\1{BLANK}\\"',
        rf"(<((?:\w+:)?{name})(?:\s[^<>]*)?(?<!/)>)(?!</\2>).+?(</\2>)": rf"\1{BLANK}\3",
    }
    for pattern, replacement in patterns.items():
        compiled = re.compile(pattern, re.IGNORECASE | re.DOTALL)
        texts = [compiled.sub(replacement, text) for text in texts]
    return texts
