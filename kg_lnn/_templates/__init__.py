"""Rules of a stated shape: the language, its evaluation and its training."""
