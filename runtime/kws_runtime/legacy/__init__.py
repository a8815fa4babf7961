"""Everything that reads the files of earlier releases."""
