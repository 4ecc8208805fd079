"""Themes of complaint: the problems that low ratings name."""

import tomllib
from importlib import resources

CATALOGUE = tomllib.loads(resources.files(__package__).joinpath("catalogue.toml").read_text(encoding="utf-8"))
