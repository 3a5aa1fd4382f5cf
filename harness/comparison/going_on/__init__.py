"""Goes on past the first failure of a program or a suite, to find the breaks that it hides."""
