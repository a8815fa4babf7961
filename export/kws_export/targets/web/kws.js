// The detector: passes samples to the C library in model.wasm, and its detections back. kws.d.ts describes it.
import { downloadChecked, downloadJson } from "./download.js";

const FORMAT_VERSION = 3;

export class Detector {
  #library;
  #samples;
  #scores;
  #heard;
  #filled = 0; // samples of the frame that is gathering

  static async load(onProgress) {
    // Bundlers find a file only when its URL is written out like this.
    const settings = await downloadJson("model.json", new URL("./model.json", import.meta.url));
    if (settings.format_version > FORMAT_VERSION) throw new Error("model.json is newer than kws.js. Export again.");
    const url = new URL("./model.wasm", import.meta.url);
    const module = await downloadChecked("model.wasm", url, settings.module, onProgress);
    const heard = [];
    const env = { heard: (...detection) => heard.push(detection), expf: Math.exp, logf: Math.log, tanhf: Math.tanh };
    const { instance } = await WebAssembly.instantiate(module, { env });
    return new Detector(instance.exports, settings, heard);
  }

  constructor(library, { keywords, sample_rate, frame_length }, heard) {
    library.init();
    const { buffer } = library.memory; // which never grows
    this.keywords = keywords;
    this.sampleRate = sample_rate;
    this.thresholds = new Float32Array(buffer, library.thresholds(), keywords.length);
    this.#scores = new Float32Array(buffer, library.scores(), keywords.length);
    this.#samples = new Int16Array(buffer, library.samples(), frame_length);
    this.#library = library;
    this.#heard = heard;
  }

  async process(samples) {
    return (await this.track(samples)).flatMap(({ detections }) => detections);
  }

  async track(samples) {
    const audio = samples instanceof Int16Array ? samples : toInt16(samples);
    const frames = [];
    for (let at = 0; at < audio.length; ) {
      const part = audio.subarray(at, at + this.#samples.length - this.#filled);
      this.#samples.set(part);
      this.#library.process(part.length);
      at += part.length;
      this.#filled = (this.#filled + part.length) % this.#samples.length;
      if (!this.#filled) frames.push({ scores: this.#scores.slice(), detections: this.#detections() });
    }
    return frames;
  }

  async flush() {
    this.#library.flush();
    this.#filled = 0;
    return this.#detections();
  }

  async reset() {
    this.#library.reset();
    this.#filled = 0;
  }

  #detections() {
    const rate = this.sampleRate;
    return this.#heard.splice(0).map(([keyword, time, score, start, end]) => {
      return { keyword: this.keywords[keyword], time: time / rate, score, start: start / rate, end: end / rate };
    });
  }
}

function toInt16(samples) {
  if (samples instanceof Uint8Array || typeof samples?.length !== "number") {
    throw new TypeError("Give the samples as a Float32Array or an Int16Array, not as bytes.");
  }
  return Int16Array.from(samples, (sample) => {
    if (!Number.isFinite(sample)) throw new RangeError("The samples hold NaN or infinity.");
    if (Math.abs(sample) > 8) throw new RangeError("Float samples must be from -1 to 1. Divide by 32768, or pass an Int16Array.");
    return Math.max(-32768, Math.min(Math.round(sample * 32768), 32767));
  });
}
