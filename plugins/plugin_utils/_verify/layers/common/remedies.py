"""What the layers' remedies for a port have in common."""

from __future__ import annotations

from ...fleet import Host


def port_remedy(host: Host, device: str | None, remedy: str) -> str:
    """Return the remedy, followed by where the cable's other end is if that is known."""
    end = host.rails_by_name.get(str(device)) or host.socket
    if end.switch is None:
        return remedy
    where = f"port {end.switch_port} of {end.switch}" if end.switch_port else end.switch
    return f"{remedy} It is cabled to {where}."
