# trpca-run experiment=mvetlc_table_4 scale=paper data.path=cohort/
name: mvetlc_table_4
title: Clustering of cancer samples (MVET-LC paper, Table 4)
source: >-
  The published figures are on three TCGA cohorts (portal.gdc.cancer.gov): SRLL with 17,462 genes, 1,276 samples and
  4 classes, PCCEH with 16,951, 1,055 and 5, and UCU with 17,243, 737 and 3. The paper's weights are not available, so
  every model has our defaults; its TRPCA and t-TRPCA are one model.
departures:
  - The catalogue lacks the paper's cohorts, so the data differ unless data.path gives them.
common: data=omics sampling=full noise=none
# Classes about as strong as the factors that all samples share, so that some models find them and others do not.
quick: data.effect=0.58 trials=3
paper: data.shape=[17462,1276,3]
methods:
  RPCA: solver=pcp
  TRPCA: solver=trpca transform=dft
  t-TRPCA: solver=trpca transform=dft
  OR-TPCA: solver=ortpca
  IRTPCA: solver=irtpca
  PSTNN: solver=pstnn
  EPSTNN: solver=epstnn
  MVET-LC: solver=mvetlc
scores: [f_measure, ari, acc, nmi, kmeans_f_measure, kmeans_ari, markers_found, hrs, ars, runtime_s]
published: mvetlc_table_4
