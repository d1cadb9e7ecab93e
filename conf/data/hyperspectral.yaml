# A cube of height × width × bands.
defaults:
  - file
  - _self_

name: hyperspectral
path: null  # null is Indian Pines, 145 × 145 × 200
unit_bands: false  # true first puts each band on [0, 1], as papers on denoising do
