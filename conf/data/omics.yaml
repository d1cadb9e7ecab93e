# A cohort: several views of the same samples. The samples are clustered, and each cluster's markers are listed.
defaults:
  - override /solver@_global_.solver: joint
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: none

name: omics
path: null  # a folder with one table per view and perhaps labels.csv, or one file; null generates a cohort
sample: null  # a public cohort by name, such as tcga_coread
labels: null  # the table about the samples; null takes labels.csv, or else the table that has the column data.label
label: null  # its column of classes
survival: null  # its columns of times and events, as [os_months,os_status]; null takes time and event, if it has them
samples_in: auto  # rows or columns of the tables; auto goes by their names, and else takes the columns
counts: null  # the views of raw counts, as [rna] or []; null finds them
clusters: null  # null takes the number of classes, or else chooses it
gene_scores: null  # a table of genes and their relevance, for HRS and ARS
top_genes: 500  # how many genes those scores cover
shape: [2000, 120, 3]  # of the generated cohort
classes: 4  # of the generated cohort
effect: null  # its classes' effect on a gene, in standard deviations of the noise; null is 0.7
