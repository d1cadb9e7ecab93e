# A low-rank model of samples that were measured in several views, for cohorts.
defaults:
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: joint
rank: null  # of the model that fills gaps; null takes the factors that stand above noise
weights: null  # of the views in the clustering, as {expression:2,copy_number:0}; a view that is not named has 1
view_sizes: null  # the rows of each view, for a matrix that holds them in turn; a cohort's files give them
tol: 2.0e-4  # the change of the fills in one step, relative to the z-scores
max_iter: 200
