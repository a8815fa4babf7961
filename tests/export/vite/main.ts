import { type Detection, Detector } from "kws-detector";
import { openMicrophone } from "kws-detector/microphone";

const button = document.querySelector("button")!;
const show = ({ keyword }: Detection) => document.querySelector("output")!.append(keyword);

Detector.load().then(
  (detector) => {
    button.textContent = "Start";
    button.onclick = () => openMicrophone(detector.sampleRate, async (x) => (await detector.process(x)).forEach(show));
  },
  (error) => (button.textContent = String(error)),
);

// @ts-expect-error: bytes are not samples
export const wrong = (detector: Detector) => detector.process(new Uint8Array(2));
