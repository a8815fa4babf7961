// The detector: gathers samples into frames, steps the graph and reports events.
import { downloadChecked, downloadJson } from "./download.js";
import * as ort from "./onnxruntime.js";
import { Trigger } from "./trigger.js";

const FORMAT_VERSION = 1;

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

  /** Advance by any number of samples, from -1 to 1 at `sampleRate`. Resolves to [{keyword, time, score}]. */
  async process(samples) {
    return (await this.track(samples)).flatMap(({ detection }) => detection ?? []);
  }

  /** Advance likewise. Resolves to {scores, detection} for each frame, where `detection` is mostly null. */
  track(samples) {
    const copy = Float32Array.from(samples);
    this.#received += copy.length;
    return this.#inTurn(() => this.#advance(copy));
  }

  /** End the stream: resolves to the detections of its last moments, and resets. */
  async flush() {
    const end = this.#received / this.sampleRate;
    const [detections] = await Promise.all([this.process(new Float32Array(this.#settings.flush_samples)), this.reset()]);
    return detections.map((detection) => ({ ...detection, time: Math.min(detection.time, end) }));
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

  async #advance(samples) {
    if (!samples.every(Number.isFinite)) throw new RangeError("The samples hold NaN or infinity.");
    const frames = [];
    for (const sample of samples) {
      this.#frame[this.#filled++] = sample;
      if (this.#filled < this.#frame.length) continue;
      this.#filled = 0;
      const outputs = await this.#session.run({ ...this.#state, samples: new ort.Tensor(this.#frame) });
      for (const name in this.#state) this.#state[name] = outputs[`next_${name}`];
      frames.push({ scores: outputs.scores.data, detection: this.#trigger.update(outputs.scores.data) });
    }
    return frames;
  }
}
