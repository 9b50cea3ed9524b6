"""Verdicts as HTML and as the rows of verdicts.csv."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape

import pandas as pd

from hsilab.experiments.config import settings
from hsilab.experiments.config.layout import slug
from hsilab.experiments.report.claims.judging import NOT_TESTED, Claim, Finding

_COLUMNS = [
    "claim",
    "paper",
    "measured",
    "source",
    "verdict",
    "study",
    "why",
    "quote",
    "section",
    "test",
]


def citation(study: str) -> str:
    entry = settings.built_in(f"published/{study}")["citation"]
    text = f"{escape(entry['authors'])}, <em>{escape(entry['title'])}</em>."
    if "doi" not in entry:
        return f"{text} The paper's text gives no venue or DOI, and we could confirm neither."
    # A DOI is not made a link, so that the page refers to nothing on the network.
    return f"{text} {escape(entry['venue'])}. doi:{escape(entry['doi'])}"


def frame(findings: Sequence[Finding]) -> pd.DataFrame:
    rows = [
        {
            "claim": found.claim.statement,
            "measured": "; ".join(found.measured).replace(":;", ":"),
            **vars(found.claim),
            **{"source": found.source, "verdict": found.verdict, "why": found.why},
            "test": found.claim.test,
        }
        for found in findings
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def by_claim(findings: Sequence[Finding]) -> str:
    """Show each claim with its test and each source's verdict, for a study's page."""
    parts = []
    for claim in {found.claim.statement: found.claim for found in findings}.values():
        tested, untested = [], defaultdict(list)
        for found in (found for found in findings if found.claim == claim):
            if found.verdict == NOT_TESTED:
                untested[found.why].append(found.source)
            else:
                tested.append([f"<b>{escape(found.source)}</b>", *_result(found)])
        parts += [
            f'<h3 id="{slug(claim.statement)}">{escape(claim.statement)}</h3>',
            f"<p>{_quote(claim)}<br><b>The paper's value:</b> {escape(claim.paper)}.<br>",
            f"<b>Test:</b> {escape(claim.test)}</p>",
            _table("by-claim", ["Source", "Ours", "Verdict", "Why"], tested) if tested else "",
        ]
        parts += [
            f'<p class="untested">{_badge(NOT_TESTED)} by {escape(", ".join(names))}. '
            f"{escape(why)}</p>"
            for why, names in untested.items()
        ]
    return "".join(parts)


def of_one_source(findings: Sequence[Finding]) -> str:
    """Show the claims that a source tested, and why it left the others, for the overview."""
    tested = [
        [
            f"{_link(found.claim)}<br>{_quote(found.claim)}",
            _lines(found.claim.paper.split("; ")),
            *_result(found),
        ]
        for found in findings
        if found.verdict != NOT_TESTED
    ]
    untested = [
        f"<li>{_link(found.claim)}. {escape(found.why)}</li>"
        for found in findings
        if found.verdict == NOT_TESTED
    ]
    headings = ["Claim", "The paper's value", "Ours", "Verdict", "Why"]
    markup = _table("by-source", headings, tested) if tested else "<p>These rows test no claim.</p>"
    if untested:
        summary = f"Not tested: {len(untested)} of {len(findings)} claims"
        markup += f"<details><summary>{summary}</summary><ul>{''.join(untested)}</ul></details>"
    return markup


def _result(found: Finding) -> list[str]:
    return [_lines(found.measured), _badge(found.verdict), escape(found.why)]


def _badge(verdict: str) -> str:
    return f'<span class="verdict {verdict.split()[0]}">{verdict}</span>'


def _lines(lines: Iterable[str]) -> str:
    return "<br>".join(
        f"<i>{escape(line)}</i>" if line.endswith(":") else escape(line) for line in lines
    )


def _link(claim: Claim) -> str:
    target = f"{claim.study}.html#{slug(claim.statement)}"
    return f'{claim.study}: <a href="{target}">{escape(claim.statement)}</a>'


def _quote(claim: Claim) -> str:
    place = "abstract" if claim.section == "Abstract" else f"section {claim.section}"
    return f"<q>{escape(claim.quote)}</q> ({place})"


def _table(kind: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head = "".join(f"<th>{text}</th>" for text in headings)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    parts = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
    return f'<table class="verdicts {kind}">{parts}</table>'
