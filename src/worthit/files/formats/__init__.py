"""The reader of each file format, from bytes to blocks of cells."""
