"""The page: plain HTML that is drawn anew from the visitor's state after each command."""
