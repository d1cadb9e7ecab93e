# Independent uniform entries on [0, 1].
name: uniform
shape: [100, 100, 200]
