// From scores to events, as kws does in Python: one an utterance, for the keyword that fits best.
export class Trigger {
  #settings;
  #thresholds;
  #step = 0;
  #lastEnd = -Infinity;
  #best = null; // its times are in steps

  constructor(settings, thresholds) {
    this.#settings = settings;
    this.#thresholds = thresholds;
  }

  /** Take the next step's scores and ages, and return [{keyword, time, score, start, end}], which is mostly empty. */
  update(scores, ages) {
    const { patience, ranks, end_lag, overlap } = this.#settings;
    const step = ++this.#step;
    const found = [];
    scores.forEach((score, keyword) => {
      const start = step - Math.trunc(ages[keyword]);
      if (!(score > this.#thresholds[keyword]) || start < this.#lastEnd - overlap) return;
      if (this.#best && start >= this.#best.end - overlap && start > this.#best.start + overlap) found.push(...this.fire());
      const best = this.#best;
      if (best && (ranks[keyword] - ranks[best.keyword] || score - best.score) <= 0) return;
      const due = best?.keyword === keyword ? best.due : step + patience[keyword];
      this.#best = { keyword, score, start, end: step - end_lag, due };
    });
    return step >= this.#best?.due ? [...found, ...this.fire()] : found;
  }

  /** The event that is waiting, if there is one. */
  fire() {
    const { keywords, step_length, sample_rate } = this.#settings;
    const best = this.#best;
    if (!best) return [];
    this.#best = null;
    this.#lastEnd = best.end;
    const steps = [this.#step, Math.min(best.start, best.end), best.end];
    const [time, start, end] = steps.map((step) => (Math.max(step, 0) * step_length) / sample_rate);
    return [{ keyword: keywords[best.keyword], time, score: best.score, start, end }];
  }
}
