# Iterative CUR completion of a matrix (Cai, Huang, Li and Needell 2023).
defaults:
  - family/cross
  - _self_
  - override /sampling@_global_.sampling: ccs
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: icurc
