# Every entry is observed.
name: full
