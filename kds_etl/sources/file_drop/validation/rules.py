"""Compiles each rule of a contract to one query for the rows that break it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kds_etl.sources.file_drop.validation.contracts import (
    Allowed,
    Condition,
    Pattern,
    Range,
    Reference,
    Required,
    Rule,
    Unique,
)
from kds_etl.sources.file_drop.validation.issues import Issue, Refusal
from kds_etl.sources.file_drop.validation.structure import Header


@dataclass(frozen=True)
class Check:
    """`failing` selects from the file's content table. Everything from a contract but its own SQL is bound."""

    failing: str
    message: str
    remediation: str
    parameters: dict[str, object] = field(default_factory=dict)


def rules_of(header: Header) -> Iterator[Rule]:
    """The contract's rules, less those about optional columns that this file does not have."""
    for name, column in header.contract.columns.items():
        if column.required is True:
            yield Required.model_validate({"rule": "required", "column": name, "severity": column.severity})
    for rule in header.contract.rules:
        present = (name in header.positions or header.contract.columns[name].sql for name in rule.columns)
        if isinstance(rule, Required | Condition) or any(present):
            yield rule


def compile_rule(rule: Rule, header: Header, table: str, passed: dict[str, list[str]]) -> Check:
    """`passed` has, for each contract, queries for the rows of it that the session has accepted."""
    column, label = f'"{rule.columns[0]}"', " + ".join(map(header.spelling, rule.columns))
    columns = ", ".join(f'"{name}"' for name in rule.columns)
    match rule:
        case Required():
            # A value of the wrong type is null too, and has its issue already.
            unreadable = "select line from issues where entry_id = $entry_id and rule = 'type' and \"column\" = $column"
            failing = f"from {table} where {column} is null and _line not in ({unreadable})"
            if rule.unless:
                failing += f" and not coalesce(({rule.unless}\n), false)"
            return Check(failing, f"{label} is empty.", f"Fill in {label}, or delete the row.")
        case Unique():
            filled = " or ".join(f'"{name}" is not null' for name in rule.columns)
            same = " and ".join(f'content."{name}" is not distinct from repeated."{name}"' for name in rule.columns)
            repeated = f"select {columns} from {table} where {filled} group by all having count(*) > 1"
            failing = f"from {table} as content semi join ({repeated}) as repeated on {same}"
            return Check(failing, f"Another row has the same {label}.", "Keep one of the rows, or make them differ.")
        case Range():
            bounds = {name: bound for name, bound in (("min", rule.min), ("max", rule.max)) if bound is not None}
            outside = " or ".join(f"{column} {'<' if name == 'min' else '>'} ${name}" for name in bounds)
            wanted = " and ".join(
                f"at {'least' if name == 'min' else 'most'} {bound}" for name, bound in bounds.items()
            )
            return Check(f"from {table} where {outside}", f"{label} is out of range.", f"Make it {wanted}.", {**bounds})
        case Pattern():
            failing = f"from {table} where not regexp_full_match(cast({column} as varchar), $pattern)"
            fix = f"Write it to match {rule.pattern}"
            return Check(failing, f"{label} does not have the expected form.", fix, {"pattern": rule.pattern})
        case Allowed():
            failing = f"from {table} where {column} not in ({', '.join(f'$v{n}' for n in range(len(rule.values)))})"
            allowed: dict[str, object] = {f"v{n}": value for n, value in enumerate(rule.values)}
            return Check(
                failing, f"{label} is not an allowed value.", f"Use one of: {', '.join(rule.values)}.", allowed
            )
        case Reference():
            return _reference(rule, header, table, passed, label)
        case Condition():
            # The line break ends a comment in the user's SQL. As in a CHECK constraint, null passes.
            failing = f"from {table} where not ({rule.sql}\n)"
            return Check(
                failing, f"The row breaks the condition {rule.sql}.", f"Correct {label} or the values beside it."
            )


def _reference(rule: Reference, header: Header, table: str, passed: dict[str, list[str]], label: str) -> Check:
    targets = [*passed.get(rule.table, []), *([f"from {table}"] if rule.table == header.contract.name else [])]
    filled = " and ".join(f'content."{name}" is not null' for name in rule.columns)
    if not targets:
        message = f"{label} cannot be checked, because there is no file of {rule.table} to look it up in."
        fix = f"Check it together with a file of {rule.table}, or keep one in contracts/reference/."
        raise Refusal(Issue("reference", message, fix, column=label))
    same = " and ".join(
        f'content."{ours}" = target."{theirs}"' for ours, theirs in zip(rule.columns, rule.to, strict=True)
    )
    failing = f"from {table} as content anti join ({' union all '.join(targets)}) as target on {same} where {filled}"
    return Check(failing, f"{label} is not in {rule.table}.", f"Correct it, or add it to {rule.table}.")
