"""The same pages in two forms. Each escapes all text, so nothing before them needs to."""
