"""The Transformer-XL and its tokens."""
