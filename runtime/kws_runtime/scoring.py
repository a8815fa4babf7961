"""One keyword set's scores on one stream, and how long they can wait."""

import numpy as np

from kws_runtime.keywords.set import KeywordSet
from kws_runtime.keywords.tables import NO_PATH, Tables
from kws_runtime.stepper import Stepper

# A call costs much the same however many steps it takes, above all on a processor that has slept. So audio gathers
# for as long as no keyword is likely to end. A wrong guess changes no event: it only hands one over later.
LONGEST_WAIT = 16  # steps
# Steps a phone: the usual pace of a whole phrase, and the quickest that is likely for the rest of one.
USUAL_PACE, QUICK_PACE = 2.4, 1.4
# A path is taken seriously if it would come this near to firing, were it to keep this share of the credits to come.
NEAR_MARGIN, KEPT_SHARE = 0.1, 0.3


class Scoring:
    """`run(steps)` reads that many rows of `audio`, and fills as many of `scores` and `ages`."""

    def __init__(self, keyword_set: KeywordSet, audio: np.ndarray, thresholds: np.ndarray) -> None:
        self.keyword_set = keyword_set
        self.scores, self.ages = (np.zeros((len(audio), len(thresholds)), np.float32) for _ in range(2))
        self.shown = self.scores  # what users see; the trigger sees `scores`
        self.stepper = Stepper(keyword_set.session, audio, {"scores": self.scores, "ages": self.ages})
        self.run, self.reset = self.stepper.run, self.stepper.reset
        self._waits = None
        if tables := keyword_set.tables:
            lowest = float(thresholds.min().clip(1e-4, 1 - 1e-4))
            margin = np.log(lowest / (1 - lowest)) / keyword_set.model.field("slope") - NEAR_MARGIN
            prospects, distances = tables.outlook(KEPT_SHARE)
            phones = distances * _phones_a_state(keyword_set, tables)
            is_first = tables.debt_rates == 0
            waits = (phones * np.where(is_first, USUAL_PACE, QUICK_PACE)).clip(1, LONGEST_WAIT).astype(int)
            self._order = np.argsort(waits, kind="stable")
            self._levels = (margin - prospects).astype(np.float32)[self._order]
            self._levels[is_first[self._order]] = NO_PATH  # a phrase may begin at any time
            self._waits = waits[self._order].tolist()

    def horizon(self) -> int:
        """How many steps may gather before the next call."""
        if self._waits is None:
            return 1
        return self._waits[(self.stepper.state["paths"].take(self._order) > self._levels).argmax()]

    def go_on_from(self, earlier: "Scoring") -> None:
        """Take over what `earlier` has heard, if its model is the same, and its paths for the keywords in both."""
        new, old = self.keyword_set, earlier.keyword_set
        if not new.tables and new.model.graph == old.model.graph:
            self.stepper.go_on_from(earlier.stepper)
        if not (new.tables and old.tables and new.model.metadata["encoder"] == old.model.metadata["encoder"]):
            return
        state, before, pairs = self.stepper.state, earlier.stepper.state, list[tuple[int, int]]()
        old_ends = dict(zip(old.keywords, old.tables.ends, strict=True))
        for keyword, ends in zip(new.keywords, new.tables.ends, strict=True):
            # Joined tables repeat a keyword's ends in another order.
            for end, old_end in zip(dict.fromkeys(ends), dict.fromkeys(old_ends.get(keyword, ())), strict=False):
                pairs += zip(new.tables.chain(end), old.tables.chain(old_end), strict=False)
        places, old_places = np.array(pairs, int).reshape(-1, 2).T
        for name, array in state.items():
            if name in ("paths", "path_ages"):
                array[0, places] = before[name][0, old_places]
            else:
                array[...] = before[name]


def _phones_a_state(keyword_set: KeywordSet, tables: Tables) -> float:
    """One, unless a keyword is a template, whose states are shorter than phones."""
    pairs = zip(keyword_set.keywords, tables.ends[:, 0].tolist(), strict=True)
    return min(
        (min(1, (len(k.sounds[0].split()) + 2) / len(tables.chain(end))) for k, end in pairs if k.sounds), default=1
    )
