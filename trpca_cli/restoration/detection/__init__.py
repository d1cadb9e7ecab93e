"""Find what does not fit: gross outliers, faulty frames, lines and pixels, and populations of impulses."""
