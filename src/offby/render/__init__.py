"""Write results as text, Markdown, CSV, JSON and HTML."""
