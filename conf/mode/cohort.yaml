# @package _global_
# Cluster the samples of a cohort, and rank its genes.
defaults:
  - override /data: omics

mode: cohort
