"""The arithmetic coder and the .sgp container, which the codecs share."""
