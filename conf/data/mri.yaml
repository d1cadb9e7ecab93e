# A scan, shown slice by slice.
defaults:
  - file
  - _self_

name: mri
path: null  # null is the MNI152 T1 template, 197 × 233 × 189
