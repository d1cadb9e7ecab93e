# Adds a uniform draw from ± c × the data's mean magnitude (Su 2025, Chapter 3).
name: scaled
fraction: 0.2  # the share of entries hit
c: 10
