# The t-product of two Gaussian tensors. n3 = 1 gives a matrix.
name: synthetic
shape: [100, 100, 30]
rank: 5  # tubal rank under the DFT
