"""What a comparison finds, as text, Markdown, LaTeX, HTML and JSON."""
