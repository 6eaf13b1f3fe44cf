"""What a code image holds: sections, symbols, strings, versions and system registers."""
