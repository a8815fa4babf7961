// From scores to events, as kws does in Python: one an utterance, for the best keyword.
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
    const { keywords, frame_length, sample_rate } = this.#settings;
    const { patience_frames, sure_score, rest_frames, others_rest_frames } = this.#settings;
    const frame = ++this.#frame;
    const wasWaiting = this.#best !== null;
    scores.forEach((score, keyword) => {
      if (!(score > this.#thresholds[keyword])) return;
      if (frame <= this.#restingUntil[keyword]) {
        // A score has to fall before it can fire again.
        this.#restingUntil[keyword] = Math.max(this.#restingUntil[keyword], frame + 1);
      } else if (!this.#best || score > this.#best.score) {
        const isInDoubt = !wasWaiting && score < sure_score;
        this.#best = { keyword, score, due: frame + Math.max(patience_frames, isInDoubt) };
      }
    });
    const best = this.#best;
    if (!best || frame < best.due) return null;
    this.#best = null;
    this.#restingUntil = this.#restingUntil.map((until) => Math.max(until, frame + others_rest_frames));
    this.#restingUntil[best.keyword] = frame + rest_frames - patience_frames;
    return { keyword: keywords[best.keyword], time: (frame * frame_length) / sample_rate, score: best.score };
  }
}
