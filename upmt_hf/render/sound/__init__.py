"""From notes to samples: a performance, two synthesizers that can play it, the mix and the files."""
