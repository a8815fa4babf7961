// The detector: gathers samples into frames, steps the graph and reports events.
import { downloadChecked, downloadJson } from "./download.js";
import * as ort from "./onnxruntime.js";
import { Trigger } from "./trigger.js";

const FORMAT_VERSION = 3;

export class Detector {
  #session;
  #settings;
  #frame;
  #filled;
  #received;
  #state;
  #trigger;
  #queue = Promise.resolve();

  /** `onProgress` is told how much has come, from 0 to 1. */
  static async load(onProgress) {
    const settings = await downloadJson("model.json");
    if (settings.format_version > FORMAT_VERSION) throw new Error("model.json is newer than kws.js. Export again.");
    const files = await downloadChecked(settings.files, onProgress);
    Object.assign(ort.env.wasm, { wasmBinary: files["onnxruntime.wasm"], numThreads: 1 });
    return new Detector(await ort.InferenceSession.create(files["model.onnx"]), settings);
  }

  constructor(session, settings) {
    this.keywords = settings.keywords;
    this.thresholds = Float32Array.from(settings.thresholds);
    this.sampleRate = settings.sample_rate;
    this.#session = session;
    this.#settings = settings;
    this.#frame = new Float32Array(settings.frame_length);
    this.reset();
  }

  /** Advance by any number of samples, from -1 to 1 at `sampleRate`. Resolves to [{keyword, time, score, start, end}]. */
  async process(samples) {
    return (await this.track(samples)).flatMap(({ detections }) => detections);
  }

  /** Advance likewise. Resolves to {scores, detections} for each step. */
  track(samples) {
    const copy = Float32Array.from(samples);
    this.#received += copy.length;
    return this.#inTurn(() => this.#advance(copy));
  }

  /** End the stream: resolves to the detections of its last moments, and resets. */
  async flush() {
    const { flush_samples, frame_length, step_length } = this.#settings;
    const latest = this.#received / this.sampleRate;
    const last = this.#inTurn(async () => {
      // A frame more completes the last one, so its length changes nothing.
      const count = Math.floor((this.#filled + flush_samples) / step_length);
      const steps = await this.#advance(new Float32Array(flush_samples + frame_length), count);
      return [...steps.flatMap(({ detections }) => detections), ...this.#trigger.fire()];
    });
    const [detections] = await Promise.all([last, this.reset()]);
    return detections.map((detection) => {
      const [time, start, end] = [detection.time, detection.start, detection.end].map((at) => Math.min(at, latest));
      return { ...detection, time, start, end };
    });
  }

  /** Forget all audio, and count time from zero. */
  reset() {
    this.#received = 0;
    return this.#inTurn(() => {
      const zeros = (shape) => new ort.Tensor(new Float32Array(shape.reduce((a, b) => a * b, 1)), shape);
      this.#state = Object.fromEntries(Object.entries(this.#settings.state).map(([name, shape]) => [name, zeros(shape)]));
      this.#trigger = new Trigger(this.#settings, this.thresholds);
      this.#filled = 0;
    });
  }

  // Audio callbacks do not wait for each other, but frames have to.
  #inTurn(task) {
    const result = this.#queue.then(task);
    this.#queue = result.catch(() => {});
    return result;
  }

  async #advance(samples, mostSteps = Infinity) {
    if (!samples.every(Number.isFinite)) throw new RangeError("The samples hold NaN or infinity.");
    const steps = [];
    for (const sample of samples) {
      this.#frame[this.#filled++] = sample;
      if (this.#filled < this.#frame.length) continue;
      this.#filled = 0;
      const outputs = await this.#session.run({ ...this.#state, samples: new ort.Tensor(this.#frame) });
      for (const name in this.#state) this.#state[name] = outputs[`next_${name}`];
      for (let at = 0; at < outputs.scores.size && steps.length < mostSteps; at += this.keywords.length) {
        const [scores, ages] = [outputs.scores, outputs.ages].map(({ data }) => data.slice(at, at + this.keywords.length));
        steps.push({ scores, detections: this.#trigger.update(scores, ages) });
      }
    }
    return steps;
  }
}
