"""Numbers as the page shows them."""

from __future__ import annotations

from collections.abc import Collection


def figure(value: float | None, limit: float | None = None) -> str:
    """Format a figure, with enough digits to tell it from a limit that it is close to."""
    if value is None:
        return "-"
    if limit is not None and value != limit and figure(value) == figure(limit):
        return f"{value:.6g}"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def span(values: Collection[float]) -> str:
    """Format a range, as in "360" or "180 to 360", with enough digits to tell a near miss from its limit."""
    if not values:
        return ""
    least, most = f"{min(values):.6g}", f"{max(values):.6g}"
    return least if least == most else f"{least} to {most}"
