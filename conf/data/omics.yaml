# A cohort of genes × samples × views. Samples are clustered on the low-rank part, and genes ranked by the sparse part.
defaults:
  - override /solver@_global_.solver: mvetlc
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: none

name: omics
path: null  # a folder with one table per view and perhaps labels.csv; null generates a cohort
label: null  # the class column of labels.csv
clusters: null  # null takes the number of classes
gene_scores: null  # a table of genes and their relevance, for HRS and ARS
top_genes: 500  # how many genes those scores cover
shape: [2000, 120, 3]  # of the generated cohort
classes: 4  # of the generated cohort
