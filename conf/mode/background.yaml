# @package _global_
# Split a video, as it is, into background and foreground.
defaults:
  - override /data: video
  - override /solver: median
  - override /noise: none

mode: background
