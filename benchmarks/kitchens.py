"""How often the report names the cause that was planted, and how long a year of Toast's downloads takes."""

import io
import zipfile
from collections import Counter
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

from benchmarks.harness import KDS_ETL, measure, new_workspace, run_chosen
from kds_etl.demo.changes import kitchen_messages
from kds_etl.demo.scenario import Kitchen
from kds_etl.demo.time_entries import time_entries
from kds_etl.pipeline.readers import reading
from kds_etl.report.explanations import explain
from kds_etl.report.figures import Period
from kds_etl.report.queries import read_figures
from kds_etl.sources.registry import REGISTRY
from kds_etl.sources.synthetic_kds.simulation import Restaurant, Trouble, TroubleKind, simulate_day

KITCHENS_OF_A_KIND, CALM_KITCHENS = 14, 42
DAYS = [date(2026, 3, 2) + timedelta(days=n) for n in range(14)]
PLANTED = dict(zip(TroubleKind, ("load", "staff", "station", "size", "item", "not_bumped"), strict=True))


def with_dropbox(scratch: Path) -> Path:
    with ((root := new_workspace(scratch)) / "kds_etl.toml").open("a") as settings:
        settings.write('file_drop = {}\nkitchen.jobs = ["Cook"]\n')
    for folder in ("queue", "dropbox/acme"):
        (root / "data" / folder).mkdir(parents=True)
    return root


def causes(scratch: Path) -> None:
    """Two weeks of each kitchen, with two troubled hours in the second: at lunch or dinner, on each weekday."""
    root, kitchens = with_dropbox(scratch), []
    for kind in (*TroubleKind, None):
        for n in range(KITCHENS_OF_A_KIND if kind else CALM_KITCHENS):
            troubles = (Trouble(kind, DAYS[7 + n % 7], *((12, 14), (18, 20))[n % 2]),) if kind else ()
            kitchens.append(restaurant := Restaurant(f"{kind}-{n}", "America/Chicago", troubles=troubles))
            own = Kitchen("acme", "", restaurant, {day: simulate_day(restaurant, day) for day in DAYS})
            (root / f"data/queue/{kind}-{n}.jsonl").write_bytes(b"".join(kitchen_messages(own, "acme")))
            (root / f"data/dropbox/acme/{kind}-{n}.csv").write_text(time_entries(restaurant, DAYS))
    for source in ("kds_cdc", "file_drop"):
        measure([KDS_ETL, "run", source], root)
    workspace = REGISTRY.open(root)
    with reading(workspace, tenant := workspace.settings.tenant("acme")) as warehouse:
        found, _ = explain(warehouse, read_figures(warehouse, tenant, Period(DAYS[7], DAYS[-1]), date.max), most=10_000)
    outcomes: dict[str, Counter[str]] = {}
    for restaurant in kitchens:
        kind = restaurant.troubles[0].kind if restaurant.troubles else None
        named = {cause.kind for each in found if each.location.id == restaurant.location_id for cause in each.causes}
        outcome = (
            "no cause" if not named else "that cause alone" if named == {PLANTED.get(kind)} else f"{sorted(named)}"
        )
        outcomes.setdefault(kind or "nothing", Counter())[outcome] += 1
    for kind, counts in outcomes.items():
        print(f"{kind:<14}", ", ".join(f"{outcome}: {count}" for outcome, count in counts.most_common()))


def download(restaurant: Restaurant, day: date) -> bytes:
    def local(at: datetime) -> str:
        return f"{at:%m/%d/%y %I:%M %p}"

    orders, place = [order for order in simulate_day(restaurant, day) if not order.is_voided], restaurant.location_id
    sold = {order.number: sum(item.price for item in order.items) for order in orders}
    members = {
        "OrderDetails": ["Location,Order #,Opened,Amount"]
        + [f"{place},{order.number},{local(order.opened_at)},{sold[order.number]}" for order in orders],
        "Kitchen Details": ["Location,Check #,Station,Fired Date,Fulfillment Time"]
        + [
            f"{place},{order.number},{'' if t.station.is_expo else t.station.name},{local(t.fired_at)},"
            f"{(t.bumps[-1] - t.fired_at).seconds} seconds"
            for order in orders
            for t in order.tickets
        ],
        "TimeEntries": time_entries(replace(restaurant, location_id=""), [day]).splitlines(),
        "Sales by day": ["yyyyMMdd,Net sales", f"{day:%Y%m%d},{sum(sold.values())}"],
        "Net sales summary": ["Sales refunds,Net sales", f"0,{sum(sold.values())}"],
        **{f"Tax summary {n}": ["Tax rate,Tax amount,Taxable amount", "Tax,1,10"] for n in range(23)},
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, lines in members.items():
            archive.writestr(f"{name}.csv", "\n".join(lines))
    return content.getvalue()


def downloads(scratch: Path) -> None:
    root, year = with_dropbox(scratch), [date(2025, 1, 1) + timedelta(days=n) for n in range(365)]
    for store in range(10):
        (folder := root / f"data/dropbox/acme/{store}").mkdir()
        for day in year:
            # In UTC, so that the simulator's times are local ones.
            (folder / f"SalesSummary_{day}_{day}.zip").write_bytes(download(Restaurant(f"Store {store}", "UTC"), day))
    report = [KDS_ETL, "report", "--tenant", "acme", "--out", "report.html"]
    print("3,650 downloads       ", measure([KDS_ETL, "run", "file_drop"], root))
    print("The report of a week  ", measure(report, root))
    print("The report of the year", measure([*report, "--date", f"{year[0]}..{year[-1]}"], root))


if __name__ == "__main__":
    run_chosen(causes, downloads)
