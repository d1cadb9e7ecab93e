"""SEG-Y: header fields, where the traces lie, and the headers of a restored file."""
