"""Giving each line of the input a role: quote, keep or write."""
