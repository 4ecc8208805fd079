"""The pinned versions install on the oldest Python that the README allows."""

from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

OLDEST = {"python_version": "3.11", "python_full_version": "3.11.0"}


def test_no_pin_needs_a_later_python():
    lines = (Path(__file__).parents[1] / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    pins = {canonicalize_name(pin.name): pin.specifier for pin in pins if not pin.marker or pin.marker.evaluate(OLDEST)}
    needs = {
        one.name: SpecifierSet(one.metadata.get("Requires-Python", ""))
        for one in distributions()
        if one.version in pins.get(canonicalize_name(one.name), ())
    }
    assert [name for name, allowed in needs.items() if OLDEST["python_full_version"] not in allowed] == []
