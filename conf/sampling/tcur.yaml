# Some rows and columns, observed completely. The observed share is 2δ − δ².
name: tcur
delta: 0.27  # δ, the share of rows and of columns
rate: null  # the observed share, instead of δ
