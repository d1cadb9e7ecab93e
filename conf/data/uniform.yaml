# Independent uniform entries on [0, 1].
name: uniform
shape: [100, 100, 200]
crop: null  # a part, as [0:64,:,10:20]
max_shape: null  # a central part of at most [n1, n2, n3]
axes: [0, 1, 2]  # the order in which the solver sees the axes
