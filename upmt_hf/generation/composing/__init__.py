"""Having the model write the lines that the planner leaves to it."""
