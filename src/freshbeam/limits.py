"""Sizes past which input is refused, all far above real use."""

ROWS = 1_000_000
INDEX_BYTES = 512 * 2**20
BEAMS = 4096
COLUMNS = 5000
IMAGE_PIXELS = 50_000_000
IMAGE_BYTES = 200 * 2**20
NUMBER_FILE_BYTES = 2**20
LINE_BYTES = 2**20
TRACKS = 4096
CANDIDATES = 256  # boxes in one report
