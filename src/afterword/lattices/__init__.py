"""Word lattices: their paths, their n-gram scores, their confusion networks and their files."""
