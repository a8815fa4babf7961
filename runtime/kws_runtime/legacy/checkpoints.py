"""Checkpoints of format 1, whose networks have the English phones and no budget for each word."""

from typing import Any

from kws_runtime.keywords.tokens import FIRST_PHONE
from kws_runtime.phones import ENGLISH_PHONES

NO_BUDGETS = 8.0  # more slack than any word can use
FORMAT_1_MODEL: dict[str, Any] = {"phones": ENGLISH_PHONES, "word_slack": NO_BUDGETS}
# Each of today's tokens by its old number. They were: before, the phones, after, and the marks.
_AFTER = 1 + len(ENGLISH_PHONES)
OLD_TOKENS = [0, *range(_AFTER, _AFTER + FIRST_PHONE - 1), *range(1, _AFTER)]


def upgrade_checkpoint(contents: dict[str, Any]) -> dict[str, Any]:
    weights = {
        name.replace("speller.", "keyword_encoder.").replace(".symbols.", ".tokens."): value
        for name, value in contents["weights"].items()
    }
    weights["keyword_encoder.tokens.weight"] = weights["keyword_encoder.tokens.weight"][OLD_TOKENS]
    # An unfinished run has AdamW's averages for that table too. No other of its weights has that shape.
    for state in contents["optimiser"][1]["state"].values() if "optimiser" in contents else ():
        if state["exp_avg"].shape == weights["keyword_encoder.tokens.weight"].shape:
            state.update({name: state[name][OLD_TOKENS] for name in ("exp_avg", "exp_avg_sq")})
    config = upgrade_model_table(contents["shape"]) | FORMAT_1_MODEL
    return contents | {"config": config, "weights": weights}


def upgrade_model_table(table: dict[str, Any]) -> dict[str, Any]:
    """A recipe's [model] table. Export now chooses the frame."""
    return {"keyword_encoder" if key == "speller" else key: value for key, value in table.items() if key != "frame_ms"}
