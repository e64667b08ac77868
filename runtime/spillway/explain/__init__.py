"""One send, put into words. The live page and `spillway explain` print the same `Explanation`."""
