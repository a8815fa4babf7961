// Runs on the audio thread: resamples the microphone with a windowed sinc, and posts it in blocks.
const BLOCK = 320; // samples
const ZERO_CROSSINGS = 32; // on each side of the sinc
const PHASES = 128; // fractions of an input sample that have a kernel of their own

function kernels(cutoff, reach) {
  return Array.from({ length: PHASES }, (_, phase) =>
    Float32Array.from({ length: 2 * reach }, (_, tap) => {
      const distance = Math.PI * (tap + 1 - reach - phase / PHASES);
      const hann = 0.5 + 0.5 * Math.cos(distance / reach);
      return hann * (distance ? Math.sin(cutoff * distance) / distance : cutoff);
    }),
  );
}

class Capture extends AudioWorkletProcessor {
  constructor({ processorOptions: { wantedRate } }) {
    super();
    this.stride = sampleRate / wantedRate;
    const cutoff = Math.min(1, 1 / this.stride);
    this.kernels = kernels(cutoff, Math.ceil(ZERO_CROSSINGS / cutoff));
    this.recent = new Float32Array(0);
    this.position = 0; // of the next output, in `recent`
    this.block = new Float32Array(BLOCK);
    this.filled = 0;
  }

  process([[input]]) {
    if (!input) return true;
    const signal = new Float32Array(this.recent.length + input.length);
    signal.set(this.recent);
    signal.set(input, this.recent.length);
    for (; this.position + this.kernels[0].length <= signal.length; this.position += this.stride) {
      const first = Math.floor(this.position);
      const kernel = this.kernels[Math.floor((this.position - first) * PHASES)];
      let sum = 0;
      for (let tap = 0; tap < kernel.length; tap++) sum += kernel[tap] * signal[first + tap];
      this.block[this.filled] = sum;
      this.filled = (this.filled + 1) % BLOCK;
      if (!this.filled) this.port.postMessage(this.block);
    }
    const used = Math.floor(this.position);
    this.recent = signal.subarray(used);
    this.position -= used;
    return true;
  }
}

registerProcessor("capture", Capture);
