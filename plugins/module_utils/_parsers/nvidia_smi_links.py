"""Read what `nvidia-smi topo` and `nvidia-smi nvlink` say about the links between a node's devices."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from .launchers import program_lines
from .output import OutputError, unexpected, with_cut_marked

_GPU_COLUMN = re.compile(r"GPU\d+")
_NIC_COLUMN = re.compile(r"NIC\d+")
_NIC_NAME = re.compile(r"\s*(NIC\d+): (\S+)\s*")
_AFFINITY_HEADINGS = re.compile(r"CPU Affinity|NUMA Affinity|GPU NUMA ID")
# The cells that we know. The second pattern leaves out U, which means unknown.
_PATH = re.compile(r"X|NV\d+|C2C|PIX|PXB|PHB|NODE|SYS|SOC")
_ACCESS = re.compile(r"X|OK|CNS|GNS|TNS|NS|DR")
_MATRIX_CELL = re.compile(r"[A-Z][A-Z0-9/]*")
_GPU = re.compile(r"GPU (\d{1,6}): .*\(UUID: ([^)\s]+)\)")
_LINK = re.compile(r"Link (\d{1,6}): (.*)")
_SPEED = re.compile(r"(\d{1,9}(?:\.\d+)?) GB/s")
_COUNTER = re.compile(r"(Link \d+: .+?):\s+(\S+)")
# Driver 470 puts the count first, as in "Link 0: 0 replay errors".
_COUNT_FIRST = re.compile(r"(Link \d+): (\d+) (.+ errors)")
_COUNT = re.compile(r"\d{1,20}")
_NO_COUNT = re.compile(r"N/A|\d[\d.]*e-\d+", re.IGNORECASE)
_NO_LINKS = re.compile(r"links are inactive|not have or support|not supported|MIG mode", re.IGNORECASE)
_FAILURE = re.compile(r"Unable to determine the device handle|GPU is lost|Unknown Error|requires reset|has failed")


@dataclass(frozen=True)
class Topology:
    # From each device to each device, in nvidia-smi's words: X, NV18, PIX, SYS and so on.
    links: dict[str, dict[str, str]]
    gpus: list[str]
    nics: list[str]
    # A GPU is left out of these where the driver gives no value, or several NUMA nodes.
    cpu_affinity: dict[str, str]
    numa: dict[str, int]


@dataclass(frozen=True)
class NvlinkStatus:
    index: int
    uuid: str
    # GB/s by link number. None is an inactive link.
    links: list[float | None]
    # The driver's reason for listing no link.
    note: str | None


def parse_topology(text: str) -> Topology:
    """Read the output of `nvidia-smi topo -m`."""
    rows = _matrix_rows(text, _PATH)
    legend = {match[1]: match[2] for match in map(_NIC_NAME.fullmatch, program_lines(text)) if match}
    names = [legend.get(column, column) for column in rows]
    if any(map(_NIC_COLUMN.fullmatch, names)) or len(set(names)) < len(names):
        raise OutputError("The output is cut off: its NIC legend does not name every NIC.")
    gpus = [name for name in names if _GPU_COLUMN.fullmatch(name)]
    affinities = {gpu: [*rows[gpu][len(names) :], "", ""] for gpu in rows if gpu in gpus}
    return Topology(
        links={name: dict(zip(names, row)) for name, row in zip(names, rows.values())},
        gpus=gpus,
        nics=[name for name in names if name not in gpus],
        cpu_affinity={gpu: cells[0] for gpu, cells in affinities.items() if re.fullmatch(r"[\d,-]+", cells[0])},
        numa={gpu: int(cells[1]) for gpu, cells in affinities.items() if re.fullmatch(r"\d{1,6}", cells[1])},
    )


def parse_p2p(text: str) -> dict[str, dict[str, str]]:
    """Read the output of `nvidia-smi topo -p2p`, for any capability."""
    rows = _matrix_rows(text, _ACCESS)
    return {name: dict(zip(rows, row)) for name, row in rows.items()}


def parse_nvlink_status(text: str) -> list[NvlinkStatus]:
    """Read the output of `nvidia-smi nvlink -s`."""
    statuses = []
    for (index, uuid), lines in _gpu_sections(text).items():
        links = [_speed(index, number, line) for number, line in enumerate(filter(_is_link, lines))]
        note = next((line for line in lines if _NO_LINKS.search(line) and not _is_link(line)), None)
        statuses.append(NvlinkStatus(index, uuid, links, note))
    return statuses


def parse_nvlink_errors(text: str) -> dict[str, dict[str, int]]:
    """Read the output of `nvidia-smi nvlink -e`. What is not a count, such as N/A or an error rate, is left out."""
    counters = {}
    for (index, uuid), section in _gpu_sections(with_cut_marked(text, whole=r"0|.*e-\d+")).items():
        lines = [_COUNT_FIRST.sub(r"\1: \3: \2", line) for line in section]
        matches = [_COUNTER.fullmatch(line) for line in lines if _is_link(line) and line.count(":") > 1]
        values = {match[1]: match[2] for match in matches if match}
        per_link = Counter(label.partition(":")[0] for label in values)
        if None in matches or (lines and _is_link(lines[-1]) and _ends_early(lines[-1], list(per_link.values()))):
            raise OutputError(f"The NVLink counters of GPU {index} are cut off.")
        counters[uuid] = {label: int(value) for label, value in values.items() if _COUNT.fullmatch(value)}
        for label, value in values.items():
            if label not in counters[uuid] and not _NO_COUNT.fullmatch(value):
                raise OutputError(f"We do not know the value {value[:40]} of GPU {index}, {label[:80]}.")
    return counters


def _ends_early(last_line: str, counters_per_link: list[int]) -> bool:
    if last_line.count(":") < 2:
        return not last_line.endswith((": <inactive>", ": N/A"))
    return counters_per_link[-1] < counters_per_link[0]


def _matrix_rows(text: str, known: re.Pattern[str]) -> dict[str, list[str]]:
    """Return the cells of each row by its name, in the order of the columns."""
    lines = [_AFFINITY_HEADINGS.sub("", line).split() for line in program_lines(text)]
    # A last line with no end may have lost a part of its last cell. The tool prints a legend after the rows.
    whole = lines if text.endswith("\n") else lines[:-1]
    columns = next((each for each in whole if each and _GPU_COLUMN.fullmatch(each[0]) and "X" not in each), None)
    if not columns:
        raise unexpected(text, "matrix of GPUs")
    found = {each[0]: each[1:] for each in reversed(whole) if "X" in each}
    for position, name in enumerate(columns):
        cells = found.get(name, [])[: len(columns)]
        if len(cells) < len(columns) or cells[position] != "X" or not all(map(_MATRIX_CELL.fullmatch, cells)):
            raise OutputError(f"The matrix is cut off or damaged at the row of {name}.")
        for column, cell in zip(columns, cells):
            if _GPU_COLUMN.fullmatch(name) and _GPU_COLUMN.fullmatch(column) and not known.fullmatch(cell):
                raise OutputError(f"We do not know the value {cell[:40]} between {name} and {column}.")
    return {name: found[name] for name in columns}


def _gpu_sections(text: str) -> dict[tuple[int, str], list[str]]:
    sections: dict[tuple[int, str], list[str]] = {}
    current: list[str] = []
    for line in filter(None, map(str.strip, program_lines(text))):
        if _FAILURE.search(line):
            raise OutputError(f"nvidia-smi failed: {line[:200]}")
        if gpu := _GPU.match(line):
            current = sections[int(gpu[1]), gpu[2]] = []
        elif re.match(r"GPU \d+:", line):
            raise OutputError(f"The output is cut off at: {line[:200]}")
        else:
            current.append(line)
    if not sections:
        raise unexpected(text, "GPU")
    return sections


def _is_link(line: str) -> bool:
    """Return whether a line is about a link, or is the cut-off start of such a line."""
    return "Link".startswith(line) or bool(re.match(r"Link \d", line))


def _speed(gpu: int, number: int, line: str) -> float | None:
    link = _LINK.fullmatch(line)
    if link and int(link[1]) == number:
        if speed := _SPEED.fullmatch(link[2]):
            return float(speed[1])
        if link[2].lower() == "<inactive>":
            return None
    raise OutputError(f"Link {number} of GPU {gpu} is cut off or unreadable: {line[:200]}")
