export interface Microphone {
  /** The rate that the browser delivers, before resampling. */
  sampleRate: number;
  close(): void;
}

/** For browsers. Calls `onSamples` with mono blocks at `sampleRate`, and `onEnded` if the device goes away. */
export function openMicrophone(
  sampleRate: number,
  onSamples: (samples: Float32Array) => unknown,
  onEnded?: () => unknown,
): Promise<Microphone>;
