"""Plumbing: errors, files, versioned documents and caches."""
