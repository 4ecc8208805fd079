"""Themes of complaint: the problems that low ratings name."""
