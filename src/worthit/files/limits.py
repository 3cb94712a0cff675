"""What a file may hold. Each limit is far above real use, and bounds the memory of a refusal."""

ROW_CHARACTERS = 16_000_000
COLUMNS = 20_000
NESTING = 100
LABELS = 2_000
LABEL_CHARACTERS = 1_000
# A workbook is unpacked whole, and each sheet becomes a dense grid.
WORKBOOK_BYTES = 1_000_000_000
WORKBOOK_CELLS = 50_000_000
