"""Looking at a finished dataset: inspection, statistics and the HTML page."""
