"""A team's dependency files and environments, each read into a listing of what is asked for."""
