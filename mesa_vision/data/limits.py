"""How much a file may ask of us. Each limit lies well above real use."""

MAX_PIXELS = 200_000_000
MAX_DOTS = 1_000_000  # in one file, and rows in one table
MAX_ANNOTATION_BYTES = 100_000_000  # also a .mat file once unpacked
# In a JSON or XML file, or a table. A dot takes three or more, so too many show before parsing.
MAX_ANNOTATION_VALUES = 3 * MAX_DOTS
MAX_NESTING = 100
MAX_YAML_BYTES = 1_000_000
MAX_MODEL_BYTES = 1_000_000_000  # unpacked
MAX_MANIFEST_BYTES = 10_000_000
MAX_MODEL_ARRAYS = 10_000
