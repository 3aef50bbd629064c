"""Results in words and tables, which the terminal and the HTML page share, and that page."""
