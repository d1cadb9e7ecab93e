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
crop: null  # a part, as [0:64,:,10:20]
max_shape: null  # a central part of at most [n1, n2, n3]
axes: [0, 1, 2]  # the order in which the solver sees the axes
