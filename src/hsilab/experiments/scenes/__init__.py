"""Where scenes come from: the registry, downloads, users' files and generators."""
