// The microphone as blocks of mono samples at the model's rate.

/** Resolves to {sampleRate, close}, where `sampleRate` is what the browser delivers. */
export async function openMicrophone(sampleRate, onSamples, onEnded) {
  if (!window.isSecureContext) throw new Error("Browsers give the microphone only to pages on localhost or HTTPS.");
  // The browser's speech processing is tuned for calls, and eats the start of quiet words.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  let context;
  const close = () => {
    stream.getTracks().forEach((track) => track.stop());
    if (context && context.state !== "closed") context.close();
  };
  try {
    // At its own rate: not every browser connects a microphone to a context at another.
    context = new AudioContext();
    await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
    const capture = new AudioWorkletNode(context, "capture", {
      channelCount: 1,
      channelCountMode: "explicit",
      processorOptions: { wantedRate: sampleRate },
    });
    capture.port.onmessage = ({ data }) => onSamples(data);
    stream.getAudioTracks()[0].onended = onEnded;
    // Its output is silence. Some browsers run only the nodes that lead to the speakers.
    context.createMediaStreamSource(stream).connect(capture).connect(context.destination);
    await context.resume();
  } catch (error) {
    close();
    throw error;
  }
  return { sampleRate: context.sampleRate, close };
}
