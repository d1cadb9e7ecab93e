"""DICOM: finding a series among files, reading its pixels, and deriving a new series from it."""
