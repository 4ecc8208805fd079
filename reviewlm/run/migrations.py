"""Models that were saved in earlier formats. They are converted as they are read, and the files stay as they are."""

from typing import Any


def to_format_3(description: dict[str, Any], tensors: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Formats 1 and 2 have only those fields of a recipe that shape the model, and guidance as one set of options."""
    if "recipe" in description:
        return description, tensors
    new: dict[str, Any] = {"kind": "words", "barred": []} | description
    recipe = new["recipe"] = new.pop("architecture")
    if new["kind"] == "words":
        new["sizes"] = {key: recipe.pop(key) for key in ("outputs", "start_tokens", "vector_size")}
    else:
        classes = [recipe.pop("clusters"), *recipe.pop("attributes", ())]
        new["sizes"] = {"classes": classes, "prompt_length": recipe.pop("prompt_length")}
        recipe["backbone"], new["barred"] = new["backbone"]["name"], []  # it bars its prompts' rare tokens itself
    if "tilt" in tensors:
        tensors["bias"] = tensors.pop("tilt")
    return new | {"guidance": _processors(new["guidance"], "bias" in tensors) if "guidance" in new else []}, tensors


def _processors(old: dict[str, Any], has_bias: bool) -> list[dict[str, Any]]:
    share, price, steers = old["plausible"], old["repetition"], old.get("own_end", False)
    every = [
        (not steers, "plausible", {"share": share}),
        (not steers, "contrast", {"strengths": None, "hastens_end": False}),
        (steers, "steer", {"strengths": None, "share": share}),
        (old.get("free_start"), "free_start", {"share": 0.15 * share}),
        (has_bias, "logit_bias", {"bias": None}),
        (True, "price_repeats", {"price": price, "stutter": old.get("stutter", 10) * price}),
        (steers, "own_end", {}),
        (True, "delay_end", {"price": old["patience"]}),
    ]
    return [{"processor": name, **options} for is_used, name, options in every if is_used]
