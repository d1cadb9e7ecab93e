# The orthonormal DCT-II.
name: dct
p: null  # keep the first p rows; null keeps all, auto chooses on held-out entries
