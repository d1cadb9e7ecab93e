"""Ranks genes by their sparse part, and rates the chosen ones by a user's table of relevance scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trpca_cli.data.cohort.gene_scores import read_gene_scores
from trpca_cli.data.cohort.names import match


def rank_genes(sparse: np.ndarray, genes: Sequence[str]) -> pd.DataFrame:
    """Columns rank (from 1), gene and score: the sum of |sparse| over samples and views. Ties go by name."""
    scores = [np.nansum(np.abs(gene), dtype=np.float64) for gene in sparse]
    table = pd.DataFrame({"gene": list(genes), "score": scores}).groupby("gene", as_index=False).sum()
    table = table.sort_values(["score", "gene"], ascending=[False, True], ignore_index=True)
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    return table


def relevance_scores(top_genes: Sequence[str], table: Path) -> dict[str, float]:
    """The highest (hrs) and average (ars) score of those top genes that the table scores; empty if it scores none."""
    genes, scores = read_gene_scores(table)
    found = scores[[position for position in match(list(top_genes), genes) if position is not None]]
    found = found[~np.isnan(found)]
    return {"hrs": float(found.max()), "ars": float(found.mean())} if len(found) else {}
