"""Scenes, jobs, measurements and reports: everything that the workflow's rules call."""
