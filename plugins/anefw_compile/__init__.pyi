# The public names. Each is imported on first use.

from .builder import Builder as Builder
from .builder import Value as Value
from .builder import save as save
