"""A recipe: everything that decides a training run, from one TOML file."""

import difflib
import tomllib
import typing
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

from kws_models.nn.config import ModelConfig
from kws_runtime.errors import KwsError
from kws_runtime.files import read_text
from kws_runtime.legacy.checkpoints import upgrade_model_table

RECIPES = Path(__file__).parents[1] / "recipes"

Table = TypeVar("Table")


@dataclass(frozen=True)
class Data:
    # The share of word runs that are a few slow words on their own.
    isolated: float = 0.5
    snr_db: tuple[float, float] = (4.0, 28.0)
    # The share of crops that are noise or music alone, as loud as speech.
    speechless: float = 0.0
    # The share of pauses that are long, which teach the model that a phrase does not go on after one.
    long_pauses: float = 0.15
    # The share of crops with one other talker behind them.
    talker: float = 0.2
    # Makes the words of a source, or of a language, more or less likely than 1.
    weights: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 <= self.speechless < 1:
            raise KwsError("In the recipe, data.speechless must be at least 0 and under 1.")


@dataclass(frozen=True)
class Training:
    steps: int = 1000
    batch: int = 48  # crops, for each process
    crop_seconds: float = 3.2
    learning_rate: float = 0.006
    weight_decay: float = 0.05
    gradient_clip: float = 1.0
    # The share of the run over which the learning rate falls to zero.
    cooldown: float = 0.6
    # The chance that a crop starts cold and not from the last crop's state.
    state_reset: float = 0.1
    # The weight of the keyword loss. 0 trains phones only, as for an aligner.
    keywords: float = 0.3
    # Steps for which the scorer is shown where each phone is; without them it never finds its paths.
    guided_steps: int = 400
    # A checkpoint whose weights the run begins with, or "default" for the bundled one.
    start_from: str = ""
    # A checkpoint whose phone posteriors the model learns from too, or "aligner" for the bundled one.
    teacher: str = ""
    distillation: float = 0.5
    seed: int = 0
    save_every: int = 500

    def __post_init__(self) -> None:
        for name in ("steps", "learning_rate", "gradient_clip", "cooldown", "save_every"):
            if getattr(self, name) <= 0:
                raise KwsError(f"In the recipe, training.{name} must be above 0.")
        if not 1 <= self.batch <= 4096 or not 1 <= self.crop_seconds <= 30:
            raise KwsError("In the recipe, training.batch must be from 1 to 4096, and crop_seconds from 1 to 30.")


@dataclass(frozen=True)
class Calibration:
    phrases: int = 1500
    # An hour of speech, at the default sensitivity.
    false_alarms: float = 0.3
    # The share of phrases with a word added or swapped that may fire.
    near_misses: float = 0.02
    hours: float = 8.0


@dataclass(frozen=True)
class Recipe:
    model: ModelConfig = field(default_factory=ModelConfig)
    data: Data = field(default_factory=Data)
    training: Training = field(default_factory=Training)
    calibration: Calibration = field(default_factory=Calibration)


def find_recipe(name: str) -> Path:
    """A recipe by its path, or a bundled one by name."""
    bundled = sorted(path.stem for path in RECIPES.glob("*.toml"))
    path = RECIPES / f"{name}.toml" if name in bundled else Path(name)
    if not path.is_file():
        raise KwsError(f"There is no recipe {name!r}. Give a TOML file, or one of: {', '.join(bundled)}.")
    return path


def read_recipe(path: Path, overrides: tuple[str, ...] = ()) -> Recipe:
    """`overrides` are like "training.steps=100"; a value that is not TOML is taken as a string."""
    try:
        tables = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise KwsError(f"{path} is not valid TOML: {error}.") from None
    if not tables:
        raise KwsError(f"{path} has no settings. Start from a copy of {RECIPES / 'default.toml'}.")
    if isinstance(tables.get("model"), dict):
        tables["model"] = upgrade_model_table(tables["model"])
    for override in overrides:
        name, _, text = override.partition("=")
        table, _, key = name.strip().partition(".")
        if not key or not text or not isinstance(tables.setdefault(table, {}), dict):
            raise KwsError(f"A setting looks like training.steps=100, not {override!r}.")
        try:
            tables[table][key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            tables[table][key] = text
    return from_table(Recipe, tables)


def from_table(kind: type[Table], table: Any, prefix: str = "") -> Table:
    """A dataclass from a table, with every key and type checked."""
    if not isinstance(table, dict):
        raise KwsError(f"In the recipe, {prefix.rstrip('.')} must be a table.")
    types = {known.name: known.type for known in fields(kind)}  # type: ignore[arg-type]
    for key in table.keys() - types.keys():
        close = difflib.get_close_matches(key, types, 1) or types
        raise KwsError(f"The recipe has no setting {prefix}{key}. Did you mean {' or '.join(close)}?")
    return kind(**{key: _typed(value, types[key], prefix + key) for key, value in table.items()})


def _typed(value: Any, kind: Any, name: str) -> Any:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if is_dataclass(kind):
        return from_table(kind, value, f"{name}.")  # type: ignore[arg-type]
    if origin is dict and isinstance(value, dict):
        return {key: _typed(item, parts[1], f"{name}.{key}") for key, item in value.items()}
    if origin is tuple and isinstance(value, list | tuple) and (parts[-1] is ... or len(parts) == len(value)):
        return tuple(_typed(item, parts[0], name) for item in value)
    if type(value) is kind or (kind is float and type(value) is int):
        return kind(value)
    raise KwsError(f"In the recipe, {name} must be {kind if origin else kind.__name__}, not {value!r}.")
