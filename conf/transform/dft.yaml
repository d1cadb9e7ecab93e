# The discrete Fourier transform, which gives the classical t-product.
name: dft
p: null  # it cannot be cut, since its rows come in conjugate pairs
