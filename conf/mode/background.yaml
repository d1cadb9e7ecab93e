# @package _global_
# Split a video, as it is, into background and foreground.
defaults:
  - override /data: video
  - override /solver: online
  - override /noise: none

mode: background
