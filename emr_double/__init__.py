"""A stand-in for Amazon EMR on this machine. See docs/emr.md."""
