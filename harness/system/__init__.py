"""This machine: processes and their isolation, files, the cache's folders, and GPUs."""
