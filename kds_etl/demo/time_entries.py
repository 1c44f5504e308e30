"""The simulated kitchens' shifts, as Toast would export them."""

from collections.abc import Iterable
from datetime import date

from kds_etl.sources.synthetic_kds.simulation import Restaurant, simulate_shifts


def time_entries(restaurant: Restaurant, days: Iterable[date]) -> str:
    lines = ["Location,Job Title,In Date,Out Date,Payable Hours"]
    for shift in (shift for day in days for shift in simulate_shifts(restaurant, day)):
        hours = (shift.ends_at - shift.starts_at).total_seconds() / 3600
        lines.append(f"{restaurant.location_id},{shift.job_title},{shift.starts_at},{shift.ends_at},{hours:.2f}")
    return "\n".join(lines) + "\n"
