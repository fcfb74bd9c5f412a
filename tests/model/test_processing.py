import io

import mido
import numpy as np
import pytest
import torch
from transformers import DataCollatorForSeq2Seq, Trainer, TrainingArguments

from tests.models import random_lead, tiny_model
from tests.songs import tune
from upmt_hf.errors import SongError
from upmt_hf.model.loading import BASE_MODEL
from upmt_hf.model.processing_upmt import UPMTProcessor
from upmt_hf.model.remi import remi

processor = UPMTProcessor()
PITCHES = [60, 62, 64, 65, 67, 69, 67, 65] * 3
SONG = tune(PITCHES, chords="C F G C F C")


def test_paths_bytes_and_files_give_the_same_tokens(tmp_path):
    path = tmp_path / "song.mid"
    path.write_bytes(SONG)
    ids = processor([path, str(path), SONG, io.BytesIO(SONG)]).input_ids
    assert (ids == processor(SONG).input_ids).all()


def test_the_packaged_processor_has_this_vocabulary():
    loaded = UPMTProcessor.from_pretrained(BASE_MODEL)
    assert loaded.tokenizer.get_vocab() == remi().vocab
    assert loaded(random_lead()).input_ids[0].tolist() == remi().encode_lead(random_lead()).tolist()


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_padded_batch_has_the_unpadded_loss(side):
    model, songs = tiny_model(sliding_window=64), [random_lead(0, 40), random_lead(1, 9)]
    alone = [processor(song).input_ids for song in songs]
    counts = torch.tensor([ids.shape[1] - 1 for ids in alone])
    losses = torch.stack([model(ids, labels=ids).loss for ids in alone])
    batch = processor(songs, padding=True, padding_side=side, return_labels=True)
    torch.testing.assert_close(model(**batch).loss, (losses * counts).sum() / counts.sum())


def test_trains_under_the_stock_trainer(tmp_path):
    model = tiny_model()
    batch = processor([random_lead(seed, 10 + seed) for seed in range(4)], return_labels=True, return_tensors=None)
    rows = [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
    arguments = TrainingArguments(tmp_path, max_steps=10, learning_rate=0.01, use_cpu=True, save_strategy="no")
    collator = DataCollatorForSeq2Seq(processor.tokenizer)
    trainer = Trainer(model, arguments, collator, rows, rows, processing_class=processor)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before - 1


@pytest.mark.parametrize("seed", range(3))
def test_decoding_undoes_encoding(seed):
    lead = random_lead(seed)
    decoded = processor.decode_lead(processor(lead).input_ids[0])
    for name in ("onsets", "durations", "pitches", "velocities", "tempos", "chords"):
        np.testing.assert_array_equal(getattr(decoded, name), getattr(lead, name))


def test_decodes_a_padded_batch_to_midi():
    files = processor.batch_decode(processor([SONG, tune(PITCHES[:12], metre=(3, 4))], padding=True).input_ids)
    long, short = (list(mido.MidiFile(file=io.BytesIO(data))) for data in files)
    assert [message.note for message in long if message.type == "note_on" and message.velocity] == PITCHES
    assert [message.numerator for message in short if message.type == "time_signature"] == [3]


@pytest.mark.parametrize("seed", range(20))
def test_any_tokens_decode_to_a_valid_file(seed):
    ids = np.random.default_rng(seed).integers(len(remi()), size=400)
    assert mido.MidiFile(file=io.BytesIO(processor.decode(ids))).length > 0


def test_tokens_without_a_note():
    with pytest.raises(SongError, match="no note"):
        processor.decode([1, 2, 0])
