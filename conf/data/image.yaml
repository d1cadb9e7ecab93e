# A grey or colour picture, height × width × colours.
defaults:
  - file
  - _self_

name: image
path: null  # null is a NASA portrait, 512 × 512 × 3
