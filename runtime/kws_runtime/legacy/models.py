"""Models of formats 1 and 2, which have the English phones and give one score a frame of 120 to 360 ms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kws_runtime.keywords.set import Keyword, KeywordSet
from kws_runtime.keywords.tables import chain_layout, encode_contexts
from kws_runtime.keywords.tokens import Spoken, tokenise_variants
from kws_runtime.legacy.checkpoints import OLD_TOKENS
from kws_runtime.model.file import Model, damaged
from kws_runtime.model.protobuf import edited
from kws_runtime.phones import ENGLISH_PHONES
from kws_runtime.steps import STEP_LENGTH

START = 64.0  # what a path has when it begins


def from_closed(model: Model) -> KeywordSet:
    try:
        pairs = zip(model.field("keywords"), model.field("thresholds"), strict=True)
        closed = KeywordSet(model, tuple(Keyword(str(name), float(threshold)) for name, threshold in pairs), None)
        shapes = {node.name: node.shape for node in (*closed.session.get_inputs(), *closed.session.get_outputs())}
    except Exception:  # onnxruntime's errors share no other base
        raise damaged(model.path) from None
    if shapes.get("scores") != [len(closed.keywords)] or shapes["samples"] != [closed.steps_a_call * STEP_LENGTH]:
        raise damaged(model.path)
    return closed


def from_pronunciations(model: Model, ways: Mapping[Keyword, Sequence[Spoken]]) -> KeywordSet:
    """Closes an open model over these keywords."""
    tokens, firsts, chains, sources, ends = chain_layout([tokenise_variants(w, ENGLISH_PHONES) for w in ways.values()])
    encoder, states = model.side_graph("speller"), len(tokens)
    contexts, weights, shares = encode_contexts(
        lambda rows: encoder.run(None, {"spelling": rows}), np.array(OLD_TOKENS)[tokens]
    )
    allowances = np.add.reduceat(shares[contexts], firsts).min(1)
    tables = {"weights": weights.take(contexts, 2).reshape(len(weights), -1), "sources": sources, "ends": ends}
    if model.version == 1:  # each chain starts from a place of its own, which holds its allowance
        sources[firsts], tables["starts"] = states + np.arange(len(firsts)), START + allowances
    else:
        sources[firsts], tables["cutoffs"] = states, START - allowances[chains]
    shapes = {"paths": [states]}, {"next_paths": [states], "scores": [len(ways)]}
    graph = edited(model.graph, tables, *shapes, dropped=["encoding", "peaks"])
    return KeywordSet(replace(model, graph=graph), tuple(keyword._replace(sounds=()) for keyword in ways), None)
