"""Vega-Lite charts, drawn to SVG here, so that the page needs no script and prints as it looks.

Each is about as wide as a phone. Names reach a chart only as data, never in an expression.
"""

from datetime import timedelta
from typing import Any

import vl_convert
from markupsafe import Markup

from kds_etl.report.causes import Measure
from kds_etl.report.explanations import Explanation
from kds_etl.report.figures import Location, Period
from kds_etl.report.findings import ENOUGH_FOR_AN_HOUR
from kds_etl.report.hours import Hour
from kds_etl.report.wording import clock, hour_range

Spec = dict[str, Any]

_WIDTH = 420
_BLUE, _PALE, _ORANGE = "#1f5f8b", "#a9c6da", "#c2410c"
# Ratios to a station's norm, their colours and their labels.
_AGAINST_TARGET = [0.45, 1], ["#f4f1ec", _ORANGE], ["well inside", "target or over"]
_AGAINST_USUAL = [0.5, 1, 2], ["#9cc3de", "#f4f1ec", _ORANGE], ["half", "usual", "double"]
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "background": None,
    "view": {"stroke": None},
    "axis": {"labelFontSize": 12, "labelColor": "#444", "gridColor": "#e8e8e8", "domain": False, "ticks": False},
    "axisX": {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 3, "labelPadding": 5},
    "axisY": {"labelPadding": 5, "tickCount": 4, "titleFontSize": 12, "titleFontWeight": "normal"},
    "legend": {"orient": "bottom", "labelFontSize": 12, "offset": 8, "title": None},
}


def slow_day(explanation: Explanation) -> Markup:
    """The day's hours beside the usual ones: the slowest station's times, and beneath them the first cause."""
    period = explanation.period
    station, day = period.slowest_station, period.history.by_day[period.day]
    hours = explanation.location.hours_spanning(set(day))

    def minutes(hour: Hour) -> float | None:
        own = hour.stations.get(station)
        return _minutes(own.median) if own and own.timed >= ENOUGH_FOR_AN_HOUR else None

    def panel(measure: Measure, title: str) -> Spec:
        points = [
            {
                "hour": n,
                "is_slow": hour in period.hours,
                "day": measure(hour),
                "usual": period.history.usual(hour, measure),
            }
            for n, hour in day.items()
        ]
        colour = {"condition": {"test": "datum.is_slow", "value": _ORANGE}, "value": _PALE}
        y = {"type": "quantitative", "title": title}
        return {
            "data": {"values": points},
            "width": _WIDTH - 60,
            "height": 70,
            "encoding": {"x": _hours(hours)},
            "layer": [
                {"mark": "bar", "encoding": {"y": y | {"field": "day"}, "color": colour}},
                {"mark": {"type": "tick", "color": "#222", "thickness": 2}, "encoding": {"y": y | {"field": "usual"}}},
            ],
        }

    beneath = [panel(cause.measure, cause.unit) for cause in explanation.causes[:1] if cause.measure]
    return _draw({"vconcat": [panel(minutes, "minutes"), *beneath], "spacing": 8})


def heat_map(location: Location) -> Markup | None:
    """Stations by local hour. The colour is relative to each station's target or median, so expo cannot drown prep."""
    medians = [
        (station, hour, speed.median)
        for station in location.stations
        for hour, speed in station.by_hour.items()
        if speed.median is not None and speed.timed >= ENOUGH_FOR_AN_HOUR
    ]
    if not medians:
        return None
    hours = location.hours_spanning({hour for _, hour, _ in medians})
    targeted = all(station.speed.highest_target for station, _, _ in medians)
    cells = [
        {
            # Its place keeps the table's order, and keeps apart names that are cut to the same label.
            "station": f"{location.stations.index(station):06}{_label(station.name)}",
            "section": "Expo" if station.is_expo else "Prep",
            "hour": hour,
            "minutes": f"{median / 60:.{int(median < 597 and len(hours) <= 17)}f}",
            "ratio": median / ((station.speed.highest_target if targeted else station.speed.median) or 1),
            "description": f"{_label(station.name, 200)}, {hour_range(hour)}: median {clock(median)}",
        }
        for station, hour, median in medians
    ]
    ratios, colours, labels = _AGAINST_TARGET if targeted else _AGAINST_USUAL
    colour = {
        "field": "ratio",
        "type": "quantitative",
        "scale": {"domain": ratios, "range": colours, "interpolate": "rgb", "clamp": True},
        "legend": {"values": ratios, "labelExpr": f"{labels}[indexof({ratios}, datum.value)]", "gradientThickness": 8},
    }
    ink = {"condition": {"test": f"datum.ratio > {ratios[-1] * 0.88}", "value": "white"}, "value": "#222"}
    names = {"labelExpr": "slice(datum.value, 6)", "labelLimit": 0}
    stations = {"field": "station", "type": "nominal", "title": None, "axis": names}
    return _draw(
        {
            "data": {"values": cells},
            "facet": {"row": {"field": "section", "sort": "descending", "header": None}},
            "spacing": 8,
            "resolve": {"scale": {"y": "independent"}},
            "spec": {
                "width": _WIDTH - 90,
                "height": {"step": 26},
                "encoding": {"x": _hours(hours), "y": stations},
                "layer": [
                    {
                        "mark": {"type": "rect", "stroke": "white"},
                        "encoding": {"color": colour, "description": {"field": "description"}},
                    },
                    {
                        "mark": {"type": "text", "fontSize": 11, "aria": False},
                        "encoding": {"text": {"field": "minutes"}, "color": ink},
                    },
                ],
            },
        }
    )


def daily_speed(location: Location, period: Period) -> Markup | None:
    """The median and p90 of prep, or of expo where there is no prep. A day without tickets breaks the lines."""
    by_day = location.sections[0].by_day
    if sum(bool(speed.timed) for speed in by_day.values()) < 2:
        return None
    days = [min(by_day) + timedelta(days=n) for n in range((max(by_day) - min(by_day)).days + 1)]
    points = [
        {"day": day.isoformat(), "measure": measure, "minutes": _minutes(getattr(by_day.get(day), measure, None))}
        for day in days
        for measure in ("median", "p90")
    ]
    labels = {"format": "%a %-d" if period.days <= 7 else "%-d %b", "tickCount": min(len(days) - 1, 6), "grid": False}
    return _draw(
        {
            "data": {"values": points},
            "width": _WIDTH - 50,
            "height": 130,
            "mark": {"type": "line", "point": {"size": 30 if len(days) <= 62 else 6}},
            "encoding": {
                "x": {"field": "day", "type": "temporal", "scale": {"type": "utc"}, "axis": labels, "title": None},
                "y": {"field": "minutes", "type": "quantitative", "title": "minutes"},
                "color": {"field": "measure", "scale": {"range": [_BLUE, _ORANGE]}},
            },
        }
    )


def sales_by_hour(location: Location) -> Markup | None:
    """Sales above kitchen time, on the same hours."""
    if not location.trade_by_hour:
        return None
    hours = location.hours_spanning(set(location.trade_by_hour))
    points = [
        {
            "hour": hour,
            "sales": trade and round(trade.net_per_hour),
            "minutes": _minutes(trade.median) if trade and trade.timed_orders >= ENOUGH_FOR_AN_HOUR else None,
        }
        for hour in hours
        for trade in [location.trade_by_hour.get(hour)]
    ]

    def panel(mark: Spec, measure: str, title: str) -> Spec:
        y = {"field": measure, "type": "quantitative", "title": title}
        return {"width": _WIDTH - 60, "height": 70, "mark": mark, "encoding": {"x": _hours(hours), "y": y}}

    panels = [panel({"type": "bar", "color": _PALE}, "sales", "net sales")]
    if any(point["minutes"] is not None for point in points):
        panels.append(panel({"type": "line", "color": _BLUE, "point": {"color": _BLUE}}, "minutes", "minutes"))
    return _draw({"data": {"values": points}, "vconcat": panels, "spacing": 8})


def _label(name: str, most: int = 17) -> str:
    """vl-convert aborts on a character that XML forbids, and fails when its own shortening cuts an emoji in two."""
    text = "".join(character if character.isprintable() else " " for character in name)
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def _hours(hours: list[int]) -> Spec:
    return {"field": "hour", "type": "ordinal", "scale": {"domain": hours}, "title": None}


def _minutes(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds / 60, 2)


def _draw(spec: Spec) -> Markup:
    # Vega escapes the text that it writes.
    return Markup(vl_convert.vegalite_to_svg(spec | {"config": _CONFIG}, allowed_base_urls=[]))
