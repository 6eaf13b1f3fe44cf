"""The manual: pages made from views and specs, written as HTML and as Markdown."""
