"""Sheet music as a Song: MusicXML and ABC."""
