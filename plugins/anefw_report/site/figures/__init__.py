"""Pictures, as SVG. They hold only classes; assets/figures.css gives the colours."""
