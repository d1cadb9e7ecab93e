# @package _global_
# Repair data that are already damaged, and write them back in their own format.
defaults:
  - override /solver: auto
  - override /sampling: full
  - override /noise: none

mode: restore
