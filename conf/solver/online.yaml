# A video's background, tracked frame by frame in constant memory, in colour and through changes of light.
defaults:
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: online
ahead: 200  # frames that are read ahead to find the first background, and a new one after a cut
rate: 0.02  # the share of the way that the background moves to each frame, where nothing covers it
patience: 500  # frames after which whatever has covered a pixel throughout becomes background
