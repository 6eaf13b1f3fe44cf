"""The SQLite knowledge base. See docs/knowledge-base.md."""
