# A cube of height × width × bands.
defaults:
  - file
  - _self_

name: hyperspectral
path: null  # null is Indian Pines, 145 × 145 × 200
