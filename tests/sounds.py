"""Sound for tests and benchmarks, made without the synthesizers that the network was fitted on."""

import io

import av
import numpy as np

RATE = 16_000


def performed(quarters, lengths, pitches, rng, tempo=100, unsteady=0.05, miss=0.18, drift=0.04):
    """Rows of (start, end, pitch) in seconds, as an untrained singer takes a tune: in any tuning, which drifts."""
    gaps = np.diff(quarters, append=quarters[-1] + lengths[-1])
    paces = 60 / tempo * np.exp(np.cumsum(rng.normal(0, unsteady / 4, len(gaps))) + rng.normal(0, unsteady, len(gaps)))
    starts = 0.5 + np.cumsum(gaps * paces) - gaps * paces
    tuning = rng.uniform(-0.5, 0.5) + np.cumsum(rng.normal(0, drift, len(gaps)))
    return np.column_stack(
        [starts, starts + np.minimum(lengths, gaps) * paces, pitches + tuning + rng.normal(0, miss, len(gaps))]
    )


def hummed(notes, rng, overtones=(1, 0.5, 0.25, 0.1, 0.06, 0.03)):
    """A voice that slides between notes, with vibrato, and a dip before each. One overtone makes it a whistle."""
    time = np.arange(int((notes[-1, 1] + 0.5) * RATE)) / RATE
    slides = np.minimum(0.04, (notes[:, 1] - notes[:, 0]) / 4)
    pitch = np.interp(
        time, np.column_stack([notes[:, 0] + slides, notes[:, 1] - slides]).ravel(), notes[:, 2].repeat(2)
    )
    pitch += rng.uniform(0.05, 0.3) * np.sin(2 * np.pi * rng.uniform(5, 6) * time)
    level = np.full(len(time), 0.0)
    for start, end, _ in notes:
        inside = slice(int(start * RATE), int(end * RATE))
        level[inside] = np.clip(np.minimum(time[inside] - start, end - 0.015 - time[inside]) / 0.035, 0.03, 1)
        level[inside] *= rng.uniform(0.6, 1)
    phase = 2 * np.pi * np.cumsum(440 * 2 ** ((pitch - 69) / 12)) / RATE
    tone = sum(weight * np.sin(number * phase) for number, weight in enumerate(overtones, 1))
    return 0.2 * level * tone + rng.normal(0, 0.002, len(time))


def plucked(notes, seconds):
    """Rows of (start, end, pitch) on strings that die away."""
    sound = np.zeros(int(seconds * RATE))
    for start, end, pitch in notes:
        time = np.arange(len(sound[int(start * RATE) : int(end * RATE)])) / RATE
        phase = 2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * time
        tone = sum(np.sin(n * phase) * np.exp(-(1.5 + n / 2) * time) / n for n in range(1, 7))
        sound[int(start * RATE) :][: len(time)] += 0.05 * tone * np.minimum((end - start - time) / 0.02, 1)
    return sound


def drummed(beats, seconds, rng):
    """A kick and a snare by turns at the given seconds."""
    sound, time = np.zeros(int(seconds * RATE)), np.arange(RATE // 4) / RATE
    kick = np.sin(2 * np.pi * (55 * time - 2 * np.exp(-40 * time))) * np.exp(-18 * time)
    for number, second in enumerate(beats):
        hit = 0.5 * rng.normal(size=len(time)) * np.exp(-30 * time) if number % 2 else kick
        room = sound[int(second * RATE) :][: len(time)]
        room += 0.25 * hit[: len(room)]
    return sound


def encoded(sound, container="wav", codec="pcm_s16le", rate=RATE, layout="mono", **options):
    """A file of mono or (2, samples) sound."""
    file = io.BytesIO()
    samples = np.broadcast_to(sound, (1 if layout == "mono" else 2, sound.shape[-1])).astype(np.float32)
    with av.open(file, "w", format=container, container_options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout=layout)
        stream.codec_context.bit_rate = 64_000
        for start in range(0, samples.shape[1], 1024):
            piece = samples[:, start : start + 1024].copy()
            frame = av.AudioFrame.from_ndarray(piece, "fltp", "mono" if layout == "mono" else "stereo")
            frame.sample_rate, frame.pts = RATE, start
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return file.getvalue()
