"""`make bench`: logonce and tuned peers, in turn, on real servers."""
