// The microphone as blocks of mono samples at the model's rate.
const START_SECONDS = 5;

// With no audio output, Firefox's resume() never settles.
function started(context) {
  const message = "The browser's audio did not start. Connect speakers or headphones, then start again.";
  return new Promise((resolve, reject) => {
    context.resume().then(resolve, reject);
    setTimeout(() => reject(new Error(message)), 1000 * START_SECONDS);
  });
}

/** Resolves to {sampleRate, close}, where `sampleRate` is what the browser delivers. */
export async function openMicrophone(sampleRate, onSamples, onEnded) {
  if (!window.isSecureContext) throw new Error("Browsers give the microphone only to pages on localhost or HTTPS.");
  // The browser's speech processing is tuned for calls, and eats the start of quiet words.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  let context, capture;
  const close = () => {
    if (capture) capture.port.onmessage = null;
    stream.getTracks().forEach((track) => track.stop());
    if (context && context.state !== "closed") context.close();
  };
  try {
    // At its own rate: not every browser connects a microphone to a context at another.
    context = new AudioContext();
    await context.audioWorklet.addModule(new URL("./capture.js", import.meta.url));
    capture = new AudioWorkletNode(context, "capture", {
      channelCount: 1,
      channelCountMode: "explicit",
      processorOptions: { wantedRate: sampleRate },
    });
    capture.port.onmessage = ({ data }) => onSamples(data);
    stream.getAudioTracks()[0].onended = onEnded;
    // Its output is silence. Some browsers run only the nodes that lead to the speakers.
    context.createMediaStreamSource(stream).connect(capture).connect(context.destination);
    await started(context);
  } catch (error) {
    close();
    throw error;
  }
  return { sampleRate: context.sampleRate, close };
}
