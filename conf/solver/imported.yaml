# Scores results that another program made from the files of export=FOLDER.
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: imported
path: null  # required: the folder in which each NAME.mat holds `recovered`, and perhaps `seconds`
label: null  # the method's name in tables and figures
