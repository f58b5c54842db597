"""One sentence of a data-bin for people to look at, as text and as SVG."""
