"""Running the notebooks, and turning what they show into figures, tables and a page."""
