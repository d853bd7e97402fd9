"""One module a topic; see harness.py."""
