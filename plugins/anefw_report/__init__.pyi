# The public names. Each is imported on first use.

from .site.build import report as report
