"""`offby check`: conditions on a candidate, each of which passes only where it is shown to hold."""
