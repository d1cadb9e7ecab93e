# The t-product of two Gaussian tensors. n3 = 1 gives a matrix.
name: synthetic
shape: [100, 100, 30]
rank: 5  # tubal rank under the DFT
crop: null  # a part, as [0:64,:,10:20]
max_shape: null  # a central part of at most [n1, n2, n3]
axes: [0, 1, 2]  # the order in which the solver sees the axes
