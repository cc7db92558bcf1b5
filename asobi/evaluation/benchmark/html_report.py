"""A benchmark's report as one HTML file. It has no script, and loads no other file."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from html import escape

from asobi.evaluation.benchmark.plots import interval_plot, sweep_plot
from asobi.evaluation.benchmark.report import PAPERS_TITLE, SCORE_TITLE, Section, Table, introduction, sections
from asobi.evaluation.benchmark.results import BenchmarkResults, EnvResults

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


def html_report(results: BenchmarkResults, clips: Mapping[str, bytes]) -> str:
    """Return the text of `report.html`. `clips` holds animated WebP images, by the environment's id."""
    links = []
    body = []
    for number, section in enumerate(sections(results)):
        title = escape(section.title)
        links.append(f'<a href="#part-{number}">{title}</a>')
        body.append(f'<h2 id="part-{number}">{title}</h2>')
        body += [f"<p>{escape(note)}</p>" for note in section.notes]
        figures = "".join(_figures(section, results, clips))
        body.append(f'<div class="figures">{figures}</div>')
        css_classes = "wide words" if section.title == PAPERS_TITLE else "wide"
        body += [_table(table, css_classes) for table in section.tables]
    head = [
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f'<title>asobi benchmark</title><link rel="icon" href="data:,"><style>{STYLE}</style>',
        f"<h1>asobi benchmark</h1><p>{escape(introduction(results))}</p><nav>{' '.join(links)}</nav>",
    ]
    return "\n".join([*head, *body, "</html>\n"])


def _table(table: Table, css_classes: str) -> str:
    head = _table_row(table[0], "th")
    body = "".join(_table_row(row, "td") for row in table[1:])
    return f'<div class="{css_classes}"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'


def _table_row(row: list[str], tag: str) -> str:
    cells = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
    return f"<tr>{cells}</tr>"


def _figures(section: Section, results: BenchmarkResults, clips: Mapping[str, bytes]) -> Iterator[str]:
    """Yield the HTML of a section's plots and of its clip."""
    if section.env:
        yield from _success_plots(section.env, results.sweep)
        if webp := clips.get(section.env.env):
            yield _clip_figure(webp, section.title)
    elif section.title == SCORE_TITLE:
        scores = {row.policy: row.score for row in results.scores if row.score}
        if scores:
            yield interval_plot("score", scores, as_percent=False)


def _success_plots(env: EnvResults, swept_option: str | None) -> Iterator[str]:
    if "success" not in env.policies[0].metrics:
        return
    yield interval_plot("success", {row.policy: row.metrics["success"] for row in env.policies}, as_percent=True)
    if swept_option:
        curves = {}
        for row in env.policies:
            curves[row.policy] = {value: metrics["success"] for value, metrics in row.sweep.items()}
        yield sweep_plot(swept_option, curves)


def _clip_figure(webp: bytes, env_name: str) -> str:
    source = f"data:image/webp;base64,{b64encode(webp).decode()}"
    image = f'<img alt="Policies playing {escape(env_name)}" src="{source}">'
    return f"<figure>{image}<figcaption>The first episode, not in real time</figcaption></figure>"
