import pytest

from kds_etl.errors import UsageError
from tests.support.exports import KITCHEN, ORDERS, as_csv, order

WASTE = """
columns:
  item: {header: Item, aliases: [Dish], required: true}
  made: {header: Made, type: integer, required: header}
  wasted: {header: Wasted, type: decimal}
  day: {header: Day, type: date}
rules:
  - %s
"""
MENU = "columns: {name: {header: Menu item, required: true}}"
GOOD = b"Dish,Made,Wasted,Day\nSoup,5,1,2025-01-01\n"
# Each rule, and a row that breaks it.
RULES = {
    "required": ("{rule: required, column: wasted", "Pie,5,,2025-01-01"),
    "range": ("{rule: range, column: made, min: 0, max: 9", "Pie,10,1,2025-01-01"),
    "range of dates": ("{rule: range, column: day, min: 2025-01-01", "Pie,5,1,2024-12-31"),
    "pattern": ("{rule: pattern, column: item, pattern: '[A-Z][a-z]+'", "Pie's,5,1,2025-01-01"),
    "allowed": ("{rule: allowed, column: item, values: [Soup, NO]", "Pie,5,1,2025-01-01"),
    "allowed numbers": ("{rule: allowed, column: made, values: [5, 6]", "Pie,7,1,2025-01-01"),
    "reference": ("{rule: reference, column: item, table: menu, to: name", "Pie,5,1,2025-01-01"),
    "condition": ("{rule: condition, column: wasted, sql: wasted <= made", "Pie,5,6,2025-01-01"),
}


def contracts(rule):
    return {"waste.yml": WASTE % rule, "menu.yml": MENU, "reference/menu.csv": "Menu item\nSoup\n"}


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize(("severity", "kept"), [("error", [2]), ("warning", [2, 3])])
def test_each_rule_finds_its_row_and_only_an_error_sets_it_aside(check, name, severity, kept):
    rule, row = RULES[name]
    outcome = check(GOOD + row.encode(), contracts(f"{rule}, severity: {severity}}}"))
    [issue] = outcome.issues
    assert (issue["rule"], issue["line"], issue["severity"]) == (name.split()[0], 3, severity)
    assert issue["value"] == dict(zip(["Dish", "Made", "Wasted", "Day"], row.split(","), strict=True))[issue["column"]]
    assert issue["remediation"]
    assert outcome.column("_line") == kept


def test_unique_finds_every_copy(check):
    outcome = check(GOOD + b"Soup,6,1,1/1/25\nSoup,7,1,1/2/25\n", contracts("{rule: unique, columns: [item, day]}"))
    assert outcome.errors == [("unique", 2), ("unique", 3)]


def test_a_required_value_that_is_unreadable_has_one_issue(check):
    assert check(as_csv([ORDERS, order(1, ""), order(2, "x")])).errors == [("required", 2), ("type", 3)]


def test_the_shipped_warnings_fire_and_keep_their_rows(check):
    square = "Date,Time,Item,Gross Sales,Discounts,Net Sales,Transaction ID,Event Type\n1/1/25,9:00,Tea,2,0,1,t,Gift\n"
    outcome = check(
        {
            "orders": as_csv([[*ORDERS, "# of Guests"], [*order(1), "-1"], [*order(1), "1"]]),
            "kitchen": as_csv([KITCHEN, ["Main", "", "Grill", "", "9/16/25 1:30 PM", "", ""]]),
            "square": square.encode(),
        }
    )
    assert [issue["rule"] for issue in outcome.issues] == [
        "range",
        "unique",
        "unique",
        "required",
        "allowed",
        "condition",
    ]
    assert len(outcome.rows) == 4


@pytest.mark.parametrize(
    "sql", ["nonsense > 1", "cast(item as integer) > 0", "exists (from read_text('pyproject.toml'))"]
)
def test_a_rule_that_crashes_refuses_the_file_even_as_a_warning(check, sql):
    outcome = check(GOOD, contracts(f'{{rule: condition, column: item, sql: "{sql}", severity: warning}}'))
    assert (outcome.errors, outcome.rows) == ([("rule_crashed", None)], [])


def test_a_reference_looks_in_the_files_beside_it_and_never_passes_unchecked(check):
    own = {"waste.yml": WASTE % (RULES["reference"][0] + "}"), "menu.yml": MENU}
    assert check(GOOD, own).errors == [("reference", None)]
    assert check({"waste": GOOD, "menu": b"Menu item\nSoup\n"}, own).errors == []


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        ("{rule: range, column: mdae, min: 0}", "no column 'mdae'"),
        ("{rule: range, column: made}", "min or max"),
        ("{rule: ranger, column: made}", "ranger"),
        ("{rule: reference, column: item, table: carte, to: name}", "carte"),
        ("{rule: [", "not valid YAML"),
    ],
)
def test_a_wrong_contract_is_named_with_its_fault(check, rule, told):
    with pytest.raises(UsageError, match=rf"(?s)waste\.yml.*{told}"):
        check(GOOD, contracts(rule))
