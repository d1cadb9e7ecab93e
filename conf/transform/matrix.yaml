# Your own right-invertible matrix.
name: matrix
path: null  # a p × n3 matrix, as .npy, .mat, .csv or any other format that holds one
p: null  # keep the first p rows; null keeps all, auto chooses on held-out entries
