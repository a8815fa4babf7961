// From scores to events, as kws does in Python: one an utterance, just after its peak, for the best keyword.
export class Trigger {
  #settings;
  #thresholds;
  #restingUntil;
  #frame = 0;
  #best = null;

  constructor(settings, thresholds) {
    this.#settings = settings;
    this.#thresholds = thresholds;
    this.#restingUntil = settings.keywords.map(() => 0);
  }

  /** Take the next frame's scores, and return {keyword, time, score} or null. */
  update(scores) {
    const { keywords, frame_length, sample_rate, patience_frames, rest_frames, others_rest_frames } = this.#settings;
    const frame = ++this.#frame;
    scores.forEach((score, keyword) => {
      if (!(score > this.#thresholds[keyword])) return;
      if (frame <= this.#restingUntil[keyword]) {
        // A score has to fall before it can fire again.
        this.#restingUntil[keyword] = Math.max(this.#restingUntil[keyword], frame + 1);
      } else if (!this.#best || score > this.#best.score) {
        this.#best = { keyword, score, frame };
      }
    });
    const best = this.#best;
    if (!best || frame - best.frame < patience_frames) return null;
    this.#best = null;
    this.#restingUntil = this.#restingUntil.map((until) => Math.max(until, frame + others_rest_frames));
    this.#restingUntil[best.keyword] = best.frame + rest_frames;
    return { keyword: keywords[best.keyword], time: (frame * frame_length) / sample_rate, score: best.score };
  }
}
