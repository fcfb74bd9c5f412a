"""The new melody as notes of the file, with the doublings and words that go with it."""
