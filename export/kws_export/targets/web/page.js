// The page: a button, a chart of scores for each keyword, and a list of detections.
import { Detector } from "./kws.js";
import { openMicrophone } from "./microphone.js";

const CHART_FRAMES = 100;
const MOST_DETECTIONS = 100;
const MICROPHONE_ADVICE = {
  NotAllowedError: "The microphone is blocked. Allow it for this page, then start again.",
  NotFoundError: "There is no microphone. Plug one in, then start again.",
  NotReadableError: "The microphone cannot be opened. Close whatever else is using it, then start again.",
};

const [toggle, status, keywords, detections] = ["toggle", "status", "keywords", "detections"].map((id) =>
  document.getElementById(id),
);

class Chart {
  constructor(keyword, threshold) {
    this.threshold = threshold;
    this.scores = new Array(CHART_FRAMES).fill(0);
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
    const step = canvas.width / CHART_FRAMES;
    const level = (value) => (1 - value) * (canvas.height - 2);
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.fillStyle = getComputedStyle(canvas).color;
    this.scores.forEach((value, index) => pen.fillRect(index * step, level(value), step - 2, canvas.height));
    pen.fillStyle = "#888";
    for (let x = 0; x < canvas.width; x += 16) pen.fillRect(x, level(this.threshold), 8, 2);
  }

  flash() {
    this.section.animate({ backgroundColor: ["#0f8a6d66", "transparent"] }, 1200);
  }
}

function list({ keyword, time, score }) {
  const row = document.createElement("li");
  for (const text of [`${time.toFixed(2)} s`, keyword, score.toFixed(2)]) {
    row.appendChild(document.createElement("span")).textContent = text;
  }
  detections.prepend(row);
  detections.children[MOST_DETECTIONS]?.remove();
}

function offer(label, action, message) {
  Object.assign(toggle, { textContent: label, onclick: action, disabled: false });
  status.textContent = message;
}

async function listen(detector, charts) {
  toggle.disabled = true;
  status.textContent = "Opening the microphone…";
  let microphone;
  const stop = (message) => {
    microphone?.close();
    offer("Start listening", () => listen(detector, charts), message);
  };
  const hear = async (samples) => {
    for (const { scores, detection } of await detector.track(samples)) {
      charts.forEach((chart, index) => chart.add(scores[index]));
      if (!detection) continue;
      charts[detector.keywords.indexOf(detection.keyword)].flash();
      list(detection);
    }
  };
  try {
    await detector.reset();
    microphone = await openMicrophone(
      detector.sampleRate,
      (samples) => hear(samples).catch((error) => stop(`The model failed: ${error.message}`)),
      () => stop("The microphone was disconnected."),
    );
    offer("Stop", () => stop("Stopped."), `Listening at ${microphone.sampleRate} Hz.`);
  } catch (error) {
    stop(MICROPHONE_ADVICE[error.name] ?? error.message);
  }
}

status.textContent = "Loading the model…";
try {
  const detector = await Detector.load();
  const charts = detector.keywords.map((keyword, index) => new Chart(keyword, detector.thresholds[index]));
  offer("Start listening", () => listen(detector, charts), "Ready. A score above its dashed line fires.");
} catch (error) {
  status.textContent = `The model could not be loaded: ${error.message}`;
}
