"""The index page over the program's reports."""

from html import escape
from pathlib import Path

from figure import Check, Figure

HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>sgdcast against the papers</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .25rem .6rem; border-bottom: 1px solid #ddd }
h2 { margin-top: 2.5rem } code { font-size: 13px; overflow-wrap: anywhere } summary { margin-top: .4rem }
iframe { width: 100%; height: 40rem; border: 1px solid #ddd }
.failed { color: #b03000; font-weight: bold } em { color: #0060a0 }
</style>
<h1>sgdcast against the papers</h1>
<p>Orr is G. B. Orr's thesis (1995). Saad is Saad and Rattray's <i>Globally Optimal Parameters for On-Line Learning in
Multilayer Neural Networks</i>. Open a command to see its report.</p>
"""


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["<tr><th>" + "<th>".join(header)] + ["<tr><td>" + "<td>".join(row) for row in rows]
    return "<table>\n" + "\n".join(lines) + "\n</table>\n"


def anchor(figure: Figure) -> str:
    return escape(figure.name.replace(" ", "-"))


def check_row(check: Check) -> list[str]:
    refuted = f"<br><em>Contradicts the paper: {escape(check.contradicts)}.</em>" if check.contradicts else ""
    outcome = "passed" if check.passed else '<span class="failed">failed</span>'
    return [escape(check.claim) + refuted, escape(check.measured), escape(check.required), outcome]


def section(figure: Figure) -> str:
    text = f'<h2 id="{anchor(figure)}">{escape(figure.name)}: {escape(figure.title)}</h2>\n'
    text += table(["Check", "Measured", "Required", "Outcome"], [check_row(check) for check in figure.checks])
    if figure.table:
        header, *rows = [[escape(cell) for cell in row] for row in figure.table]
        text += "<br>" + table(header, rows)
    for result in figure.results:
        page = escape(result.path.with_suffix(".html").name)
        text += (
            f'<details><summary><code>{escape(result.command)}</code> (<a href="{page}">page</a>)</summary>'
            f'<iframe loading="lazy" title="Report" src="{page}"></iframe></details>\n'
        )
    return text


def write_gallery(figures: list[Figure], path: Path) -> None:
    rows = [[f'<a href="#{anchor(f)}">{escape(f.name)}</a>', escape(f.title), f.verdict] for f in figures]
    contents = table(["Figure", "Subject", "Verdict"], rows)
    path.write_text(HEAD + contents + "".join(map(section, figures)) + "</html>\n", encoding="utf-8")
