import numpy as np
import pytest

from trpca_cli.errors import InputError
from trpca_cli.scoring.genes import rank_genes, relevance_scores


def test_genes_rank_by_total_magnitude_and_then_by_name():
    sparse = np.array([[1, -1], [0, 0], [-3, np.nan], [2, 0]])[:, :, None]
    table = rank_genes(sparse, ["z", "none", "top", "a"])
    assert table.to_dict("list") == {"rank": [1, 2, 3, 4], "gene": ["top", "a", "z", "none"], "score": [3, 2, 2, 0]}


@pytest.mark.parametrize(
    "text",
    [
        "gene,score\nTP53,10.5\nMYC,2.5\nEGFR,99\nKRAS,\n",
        "TP53\t10.5\nMYC\t2.5\n",
        "Our scores\n\nscore;gene\n10,5;tp53\n2,5;Myc\n",
        '"","gene","value"\n"1","TP53",10.5\n"2","MYC",2.5\n',
        'Gene Symbol,Description,Gifts,Relevance score\nTP53,"Tumor, p53",60,10.5\nMYC,Oncogene,55,2.5\n\nA footer\n',
    ],
)
def test_relevance_over_the_top_genes_that_have_a_score(tmp_path, text):
    (tmp_path / "scores.csv").write_text(text)
    assert relevance_scores(["MYC", "TP53", "KRAS", "NEW"], tmp_path / "scores.csv") == {"hrs": 10.5, "ars": 6.5}
    assert relevance_scores(["NEW"], tmp_path / "scores.csv") == {}


@pytest.mark.parametrize(
    "text, message",
    [
        ("gene,x,y\nA,1,2\n", "named score. Found: gene, x, y"),
        ("gene,score\nA,1\nA,2\n", "duplicate gene identifiers: A"),
        ("gene,score\nA,1\n2-Sep,2\n", "dates: 2-Sep"),
        ("gene,score\nA,1\nB,high\nC,2\n", "'high' in row 3"),
        ("", "empty"),
    ],
)
def test_faults_name_the_key(tmp_path, text, message):
    (tmp_path / "scores.csv").write_text(text)
    with pytest.raises(InputError, match=f"data.gene_scores.*{message}"):
        relevance_scores(["A"], tmp_path / "scores.csv")
