"""The models of Tables VII and VIII."""
