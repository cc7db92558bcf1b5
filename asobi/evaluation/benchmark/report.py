"""A benchmark's findings as titled tables, for the Markdown and the HTML alike.

The report: one HTML file, with no script, that loads nothing else.
"""

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from asobi.core.registry import NAMESPACE
from asobi.evaluation.benchmark import plots
from asobi.evaluation.benchmark.results import Json
from asobi.evaluation.statistics import Estimate
from asobi.evaluation.tables import format_estimate, markdown_table

Table = list[list[str]]
"""The first row holds the headings."""


class Section(NamedTuple):
    title: str
    notes: list[str]
    tables: list[Table]
    env: Json | None = None


def _cell(value: Json | None, is_share: bool = False) -> str:
    return format_estimate(Estimate(**value), is_share) if value else ""


def _change(values: Json | None, metric: str) -> str:
    if not values or values[metric]["mean"] is None:
        return ""
    scale, digits = (100, 1) if metric == "success" else (1, 2)
    return "{mean:+z.{0}f} ({low:z.{0}f} to {high:z.{0}f})".format(
        digits, **{k: scale * v for k, v in values[metric].items()}
    )


def label(row: Json) -> str:
    seeds = f", IQM of {len(row['runs'])} seeds" * (len(row["runs"]) > 1)
    marks = ", beyond the budget" * (row["within_budget"] is False) + ", unfinished" * row["unfinished"]
    marks += ", trained with other options" * row["other_options"]
    return f"{row['policy']}{seeds}{marks}"


def preamble(found: Json) -> str:
    protocol = found["protocol"]
    setting = f"{'The hard settings of protocol' if protocol['hard'] else 'Protocol'} {protocol['version']}"
    changed = f", but for {' and '.join(protocol['departures'])}" if protocol["departures"] else ""
    return f"{setting}{changed}. Backend {found['backend']}, seed {found['seed']}. Brackets hold 95 % intervals."


def sections(found: Json) -> Iterator[Section]:
    if found["scores"]:
        games = list(found["scores"][0]["games"])
        rows = [
            [row["policy"], _cell(row["score"]), *(_cell(row["games"].get(game)) for game in games)]
            for row in found["scores"]
        ]
        note = "The return, where random's is 0 and tuned's is 1; averaged within each game, and then across games."
        yield Section("Score", [note], [[["policy", "score", *games], *rows]])
    for env in found["environments"]:
        yield Section(env["env"].removeprefix(NAMESPACE), _notes(env), list(_tables(env, found)), env)
    if papers := found["papers"]:
        columns = "game", "figure", "paper", "ours", "status"
        note = "What is fitted agrees because we made it, and is no evidence for the paper. Ours are all simulated."
        yield Section("The papers", [note], [[list(columns), *([row[name] for name in columns] for row in papers)]])


def _notes(env: Json) -> list[str]:
    options = f", with {json.dumps(env['options'])}" if env["options"] else ""
    intake = (
        f"{option}: {one['read']:,} read, {one['left_out']:,} left out as {one['reason']}."
        for option, one in env["intake"].items()
    )
    seeds = (
        f"{row['policy']} succeeds in {', '.join(f'{100 * share:.1f}' for share in shares)} % by seed; "
        f"IQM is their interquartile mean.{' The protocol asks for three seeds.' * (len(shares) < 3)}"
        for row in env["policies"]
        if len(shares := row["success_by_run"]) > 1
    )
    return [f"{env['episodes']:,} episodes{options}.", *intake, *env["left_out"], *seeds]


def _tables(env: Json, found: Json) -> Iterator[Table]:
    rows = env["policies"]
    baseline = env["baseline"]

    def table(headings: Sequence[str], cells: Any) -> Table:
        return [["policy", *headings], *([label(row), *cells(row)] for row in rows)]

    def main(row: Json) -> list[str]:
        success = row["metrics"].get("success")
        returned = row["metrics"].get("return")
        over = row["over_baseline"]
        return [
            _cell(success, True),
            _cell(returned),
            _cell(row["score"]),
            _change(over, "success"),
            _change(over, "return"),
        ]

    def transfer(row: Json) -> list[str]:
        both = row["fast"]["metrics"]["success"], row["metrics"].get("success")
        return [
            *(_cell(one, True) for one in both),
            *(_change(row["fast"]["difference"], one) for one in ("success", "return")),
        ]

    yield table(["success", "return", "score", f"success over {baseline}, points", f"return over {baseline}"], main)
    if others := [name for name in rows[0]["metrics"] if name not in ("success", "return")]:
        yield table(others, lambda row: [_cell(row["metrics"][name], name in env["shares"]) for name in others])
    if rows[0]["fast"]:
        yield table(["success in fast", f"in {found['backend']}", "the difference, points", "that in return"], transfer)
    if found["sweep"]:
        headings = [f"success at {found['sweep']}={value}" for value in rows[0]["sweep"]]
        yield table(headings, lambda row: [_cell(one.get("success"), True) for one in row["sweep"].values()])


def _literal(text: str) -> str:
    """Names and paths are the user's, and may hold what Markdown would act on."""
    return re.sub(r"[*`<]|\](?=\()", r"\\\g<0>", text)


def markdown(found: Json) -> str:
    parts = ["# Benchmark results", preamble(found)]
    for title, notes, tables, _ in sections(found):
        parts += [f"## {title}", *map(_literal, notes)]
        parts += [markdown_table([list(map(_literal, row)) for row in table]) for table in tables]
    return "\n\n".join(parts) + "\n"


STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
nav a { margin-right: 1em; white-space: nowrap }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
.wide { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px }
th, td { padding: .25rem .7rem; text-align: right; white-space: nowrap }
th:first-child, td:first-child, .words th, .words td { text-align: left }
.words td { white-space: normal }
th { border-bottom: 1px solid #888 }
tbody tr:nth-child(even) { background: #f4f5f7 }
.figures { display: flex; flex-wrap: wrap; gap: 1.5rem; align-items: center }
figure { margin: 0 }
figcaption { color: #555; font-size: 13px }
svg, img { max-width: 100%; height: auto }
p { overflow-wrap: anywhere }
"""


def _table(rows: Table, kind: str) -> str:
    def line(row: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f'<div class="{kind}"><table><thead>{line(rows[0], "th")}</thead><tbody>{body}</tbody></table></div>'


def _figures(section: Section, found: Json, clips: Mapping[str, bytes]) -> Iterator[str]:
    if section.title == "Score":
        if scores := {row["policy"]: row["score"] for row in found["scores"] if row["score"]}:
            yield plots.intervals("score", scores, shares=False)
    elif section.env and "success" in (rows := section.env["policies"])[0]["metrics"]:
        yield plots.intervals("success", {row["policy"]: row["metrics"]["success"] for row in rows}, shares=True)
        if found["sweep"]:
            sweeps = {row["policy"]: {text: one["success"] for text, one in row["sweep"].items()} for row in rows}
            yield plots.robustness(found["sweep"], sweeps)
    if section.env and (clip := clips.get(section.env["env"])):
        source = f"data:image/webp;base64,{b64encode(clip).decode()}"
        picture = f'<img alt="Policies playing {escape(section.title)}" src="{source}">'
        yield f"<figure>{picture}<figcaption>The first episode, not in real time</figcaption></figure>"


def page(found: Json, clips: Mapping[str, bytes]) -> str:
    parts = []
    links = []
    for number, section in enumerate(sections(found)):
        links.append(f'<a href="#part-{number}">{escape(section.title)}</a>')
        parts += [
            f'<h2 id="part-{number}">{escape(section.title)}</h2>',
            *(f"<p>{escape(one)}</p>" for one in section.notes),
        ]
        parts.append(f'<div class="figures">{"".join(_figures(section, found, clips))}</div>')
        parts += [_table(table, "wide words" if section.title == "The papers" else "wide") for table in section.tables]
    head = [
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f'<title>asobi benchmark</title><link rel="icon" href="data:,"><style>{STYLE}</style>',
        f"<h1>asobi benchmark</h1><p>{escape(preamble(found))}</p><nav>{' '.join(links)}</nav>",
    ]
    return "\n".join([*head, *parts, "</html>\n"])
