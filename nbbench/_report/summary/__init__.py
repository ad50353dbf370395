"""A report for people: its contents, and their spelling in Markdown and in HTML."""
