"""Images, findings, and the contracts of the plugins that make them."""
