import re
from pathlib import Path

import pytest

from reviewlm import InputError
from reviewlm.settings import Settings, from_preset


def test_strings_from_the_command_line_are_converted():
    settings = from_preset("quick", {"peepholes": "false", "learning_rate": "1e-3", "models": "narrow, wide,narrow"})
    assert (settings.peepholes, settings.learning_rate, settings.models) == (False, 0.001, ["narrow", "wide"])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"epoch": "3"}, "no setting 'epoch'. Did you mean epochs"),
        ({"clusters": "0"}, "clusters='0'.*greater than or equal to 1"),
        ({"clusters": "many"}, "clusters='many'"),
        ({"models": "wide,huge"}, "'narrow-zero'"),
        ({"models": ""}, "at least 1"),
        ({"dropout": "nan"}, "dropout"),
        ({"device": "gpu"}, "device='gpu'"),
    ],
)
def test_a_wrong_setting_is_named(values, message):
    with pytest.raises(InputError, match=message):
        from_preset("standard", values)


def test_the_docs_give_every_setting_with_its_presets():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|(.*?)\|(.*?)\|.*\|$", page, re.MULTILINE)
    assert sorted(row[0] for row in rows) == sorted(Settings.model_fields)
    for column, preset in enumerate(["standard", "quick", "thesis"], 1):
        documented = {row[0]: (row[column].strip() or row[1]).strip(" `") for row in rows}
        assert from_preset("standard", documented) == from_preset(preset, {})
