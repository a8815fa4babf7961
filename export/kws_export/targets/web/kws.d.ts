/** Times are in seconds since the last reset. */
export interface Detection {
  keyword: string;
  /** The moment of firing. */
  time: number;
  /** From 0 to 1. */
  score: number;
  /** Where the phrase itself lies. */
  start: number;
  end: number;
}

/** Any number of mono samples at `sampleRate`: from -1 to 1, or 16-bit in an Int16Array. */
export type Samples = Float32Array | Float64Array | Int16Array | readonly number[];

/** One stream of audio. Load another for each further stream. */
export class Detector {
  private constructor();
  /** `onProgress` is told how much has come, from 0 to 1. */
  static load(onProgress?: (fraction: number) => void): Promise<Detector>;
  readonly keywords: readonly string[];
  readonly sampleRate: number;
  /** One for each keyword. A score above it fires. Change them at any time. */
  readonly thresholds: Float32Array;
  /** Advance the stream. Calls take effect in order, whether or not they are awaited. */
  process(samples: Samples): Promise<Detection[]>;
  /** Advance likewise, with an entry for each frame that is completed. `scores` are those of its last 40 ms. */
  track(samples: Samples): Promise<{ scores: Float32Array; detections: Detection[] }[]>;
  /** End the stream: gives the detections of its last moments, and resets. */
  flush(): Promise<Detection[]>;
  /** Forget all audio, and count time from zero. */
  reset(): Promise<void>;
}
