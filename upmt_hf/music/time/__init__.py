"""The beat and the bars."""
