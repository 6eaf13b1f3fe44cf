"""Discovery, loading and the running of analyzers."""
