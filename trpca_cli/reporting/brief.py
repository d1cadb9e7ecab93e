"""One restore in a few sentences, for the terminal and for the top of the page."""

from dataclasses import dataclass

from trpca_cli.reporting.markup import wrapped
from trpca_cli.reporting.results import Results
from trpca_cli.scoring.table import number_text


@dataclass(frozen=True)
class Brief:
    #: What was done, and how well.
    headlines: list[str]
    #: What may change the trust in it.
    warnings: list[str]

    def to_terminal(self) -> str:
        parts = ("\n".join(map(wrapped, notes)) for notes in (self.headlines, self.warnings) if notes)
        return "\n\n".join(parts)


def brief(results: Results) -> Brief | None:
    """None unless the folder holds just one restore."""
    record = results.records[0]
    if len(results.records) > 1 or not record.is_finished or not record.headlines:
        return None
    asked = [name for name in results.shown_scores if results.wanted_scores or results.declared[name].measure]
    scores = [
        f"{results.declared[name].title} {number_text(results.declared[name], record.row[name])}" for name in asked
    ]
    headlines = record.headlines + [f"Scores: {'; '.join(scores)}."] * bool(scores)
    warnings = [f"The solver did not converge: its status is {record.status}."] * (record.status != "converged")
    warnings += [note for note in record.notes if note not in record.headlines + record.details]
    warnings += dict.fromkeys(note for run in results.runs for note in run.notes)
    return Brief(headlines, warnings + results.caveats)
