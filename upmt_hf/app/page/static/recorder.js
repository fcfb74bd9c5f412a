// The microphone, behind a dialog that shows how loud it is.

const LONGEST_MS = 5 * 60 * 1000;
const METER_MS = 80;

/** Resolves to what was sung as a file, or to null if the visitor cancels. Rejects where there is no microphone. */
export async function record(dialog) {
  // The filters that help speech take a held note for noise.
  const audio = { echoCancellation: false, noiseSuppression: false };
  const microphone = await navigator.mediaDevices.getUserMedia({ audio });
  const context = new AudioContext();
  const analyser = context.createAnalyser();
  context.createMediaStreamSource(microphone).connect(analyser);
  const samples = new Float32Array(analyser.fftSize);
  const metering = setInterval(() => {
    analyser.getFloatTimeDomainData(samples);
    dialog.querySelector("meter").value = Math.max(...samples);
  }, METER_MS);
  const limit = setTimeout(() => dialog.close("use"), LONGEST_MS);

  const recorder = new MediaRecorder(microphone);
  const recorded = next(recorder, "dataavailable");
  recorder.start();
  dialog.returnValue = "";
  dialog.showModal();
  await next(dialog, "close");

  recorder.stop();
  const { data } = await recorded;
  clearInterval(metering);
  clearTimeout(limit);
  context.close();
  for (const track of microphone.getTracks()) track.stop();
  return dialog.returnValue ? new File([data], `Your tune.${data.type.match(/\/(\w+)/)?.[1] ?? "webm"}`) : null;
}

const next = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));
