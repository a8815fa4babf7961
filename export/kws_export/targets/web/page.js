// The page: a button, a level meter, a chart of scores for each keyword, and a list of detections.
import { Detector } from "./kws.js";
import { openMicrophone } from "./microphone.js";

const CHART_STEPS = 300;
const MOST_DETECTIONS = 100;
const METER_FALL = 50; // dB a second
const MUTED_SECONDS = 3;
const MUTED_BELOW = -85; // dB: the last bit of sixteen, which no live microphone stays under
const MICROPHONE_ADVICE = {
  NotAllowedError: "The microphone is blocked. Allow it for this page, then start again.",
  NotFoundError: "There is no microphone. Plug one in, then start again.",
  NotReadableError: "The microphone cannot be opened. Close whatever else is using it, then start again.",
};

const { toggle, status, progress, microphone, level, silence, keywords, detections } = Object.fromEntries(
  Array.from(document.querySelectorAll("[id]"), (element) => [element.id, element]),
);

class Meter {
  constructor(sampleRate) {
    this.sampleRate = sampleRate;
    this.silentSeconds = 0;
    level.value = level.min;
    silence.textContent = "";
  }

  add(samples) {
    const seconds = samples.length / this.sampleRate;
    const peak = 20 * Math.log10(Math.max(...samples.map(Math.abs)));
    level.value = Math.max(peak, level.value - METER_FALL * seconds);
    this.silentSeconds = peak < MUTED_BELOW ? this.silentSeconds + seconds : 0;
    const warning = this.silentSeconds > MUTED_SECONDS ? "It gives only silence. Is it muted?" : "";
    if (silence.textContent !== warning) silence.textContent = warning;
  }
}

class Chart {
  constructor(keyword, threshold) {
    this.threshold = threshold;
    this.scores = new Array(CHART_STEPS).fill(0);
    this.section = document.getElementById("keyword").content.firstElementChild.cloneNode(true);
    this.section.querySelector("h2").textContent = keyword;
    keywords.append(this.section);
    this.add(0);
  }

  add(score) {
    this.scores = [...this.scores.slice(1), score];
    this.section.querySelector("output").textContent = score.toFixed(2);
    const canvas = this.section.querySelector("canvas");
    const pen = canvas.getContext("2d");
    const step = canvas.width / CHART_STEPS;
    const level = (value) => (1 - value) * (canvas.height - 2);
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.fillStyle = getComputedStyle(canvas).color;
    this.scores.forEach((value, index) => pen.fillRect(index * step, level(value), step, canvas.height));
    pen.fillStyle = "#888";
    for (let x = 0; x < canvas.width; x += 16) pen.fillRect(x, level(this.threshold), 8, 2);
  }

  flash() {
    this.section.animate({ backgroundColor: ["#0f8a6d66", "transparent"] }, 1200);
  }
}

function list({ keyword, score, start, end }, date) {
  const row = detections.insertRow(0);
  const cells = [date.toLocaleTimeString(), keyword, score.toFixed(2), `${start.toFixed(2)}–${end.toFixed(2)}`];
  for (const text of cells) row.insertCell().textContent = text;
  detections.rows[MOST_DETECTIONS]?.remove();
}

// With no action the button is idle. It is never `disabled`, which would take the keyboard's focus from it.
function offer(label, action, message) {
  Object.assign(toggle, { textContent: label, onclick: action });
  toggle.setAttribute("aria-disabled", !action);
  status.textContent = message;
}

async function listen(detector, charts) {
  offer("Start listening", null, "Opening the microphone…");
  const meter = new Meter(detector.sampleRate);
  let stream;
  const show = (detection, date) => {
    charts[detector.keywords.indexOf(detection.keyword)].flash();
    list(detection, date);
  };
  const stop = (message) => {
    stream?.close();
    microphone.hidden = true;
    offer("Start listening", () => listen(detector, charts), message);
  };
  const fail = (error) => stop(`The model failed: ${error.message}`);
  const finish = (message) => {
    stop(message);
    detector.flush().then((last) => last.forEach((detection) => show(detection, new Date())), fail);
  };
  const hear = async (samples) => {
    const date = new Date();
    meter.add(samples);
    for (const { scores, detections: found } of await detector.track(samples)) {
      charts.forEach((chart, index) => chart.add(scores[index]));
      for (const detection of found) show(detection, date);
    }
  };
  try {
    await detector.reset();
    stream = await openMicrophone(
      detector.sampleRate,
      (samples) => hear(samples).catch(fail),
      () => finish("The microphone was disconnected."),
    );
    microphone.hidden = false;
    offer("Stop", () => finish("Stopped."), `Listening at ${stream.sampleRate} Hz.`);
  } catch (error) {
    stop(MICROPHONE_ADVICE[error.name] ?? error.message);
  }
}

// The loader in index.html reports a failure here.
status.textContent = "Loading the model…";
const detector = await Detector.load((fraction) => (progress.value = fraction));
const charts = detector.keywords.map((keyword, index) => new Chart(keyword, detector.thresholds[index]));
progress.hidden = true;
offer("Start listening", () => listen(detector, charts), "Ready. A score above its dashed line fires.");
