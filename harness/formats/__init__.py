"""The stored files (results, plans, gates and bisections), and pure operations on them."""
