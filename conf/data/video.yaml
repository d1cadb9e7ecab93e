# Height × width × frames. Solvers that remove outliers also split it into background and foreground.
defaults:
  - file
  - _self_

name: video
path: null  # null generates objects that move over a photograph
shape: [120, 160, 200]  # of the generated video
background: null  # a picture of the true background; null takes the first frame
foreground: null  # true foreground masks, one for each frame
