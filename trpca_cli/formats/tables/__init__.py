"""Tables in text files and workbooks."""
