"""Find the part that is at fault, from measurements between pairs."""
