"""The images and clips that people have."""

import io
import os
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from fair_core import FairError, collect_notes
from fair_core.encoding import Unreadable
from fair_core.tables import read_table
from fair_vision.clips import read_clip
from fair_vision.images import read_image

GREY = np.array([[0, 51, 102], [153, 204, 255]], np.uint8)
COLOUR = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)


def saved(image, format="PNG", **settings):
    file = io.BytesIO()
    image.save(file, format, **settings)
    return file.getvalue()


def tone(rate, seconds=0.5):
    return 0.4 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)


@pytest.mark.parametrize(
    "cell",
    [
        saved(Image.fromarray(GREY)),
        saved(Image.fromarray(GREY).convert("RGB").quantize(6)),
        saved(Image.fromarray(GREY).convert("LA")),
        saved(Image.fromarray(GREY).convert("CMYK"), "TIFF"),
        saved(Image.fromarray(GREY.astype(np.uint16) * 257)),
        saved(Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"),
        GREY,
        GREY[:, :, None],
        GREY / 255,
        GREY.astype(float),
        GREY.astype(np.int64),
    ],
    ids=range(11),
)
def test_one_grey_picture_reads_alike_in_any_form(cell):
    np.testing.assert_array_equal(read_image(cell), np.dstack([GREY] * 3))


def test_channels_may_come_first():
    np.testing.assert_array_equal(read_image(COLOUR.transpose(2, 0, 1)), COLOUR)


def test_transparency_shows_white_and_not_the_hidden_colour():
    rgba = Image.fromarray(np.array([[[255, 0, 0, 0], [0, 0, 255, 255]]], np.uint8))
    palette = rgba.convert("RGB").quantize(2)
    for cell in (saved(rgba), saved(palette, transparency=palette.getpixel((0, 0))), np.asarray(rgba)):
        assert np.asarray(read_image(cell)).tolist() == [[[255, 255, 255], [0, 0, 255]]]


def test_a_photo_is_turned_as_its_tag_says():
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn it clockwise to view it.
    np.testing.assert_array_equal(read_image(saved(Image.fromarray(np.rot90(COLOUR)), exif=exif)), COLOUR)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (GREY / 64 - 2, "pixels run from -2"),
        (np.full((5, 5), np.nan), "pixels run from nan"),
        (np.zeros(784), "is not an image"),
        (np.zeros((1, 5000), np.uint8), "sliver"),
        (saved(Image.fromarray(GREY), "EPS"), "known format"),
        (3.5, "float is not an image"),
    ],
    ids=range(6),
)
def test_what_is_no_picture_is_refused(cell, message):
    with pytest.raises(Unreadable, match=message):
        read_image(cell)


def test_paths_arrays_and_bytes_give_the_same_vectors(backbone, encode, tmp_path):
    pictures = np.random.default_rng(0).integers(256, size=(3, 9, 7, 3), dtype=np.uint8)
    files = [saved(Image.fromarray(picture)) for picture in pictures]
    (tmp_path / "set" / "img").mkdir(parents=True)
    paths = [f"img/{n}.png" for n in range(3)]
    for path, file in zip(paths, files, strict=True):
        (tmp_path / "set" / path).write_bytes(file)
    pd.DataFrame({"id": list("abc"), "x": paths}).to_csv(tmp_path / "set" / "a.csv", index=False)
    np.savez(tmp_path / "a.npz", x=pictures, id=np.arange(3))
    hub = [{"bytes": files[0], "path": "gone.png"}, {"bytes": files[1], "path": None}, {"path": paths[2]}]
    pd.DataFrame({"x": hub, "id": list("abc")}).to_parquet(tmp_path / "set" / "a.parquet")
    pd.DataFrame({"x": files}).to_parquet(tmp_path / "b.parquet")
    pd.DataFrame({"x": pictures.tolist()}).to_parquet(tmp_path / "c.parquet")
    expected = encode(backbone("resnet"), tmp_path / "set" / "a.csv")
    assert len(np.unique(expected, axis=0)) == 3
    sources = [tmp_path / name for name in ("a.npz", "set/a.parquet", "b.parquet", "c.parquet")]
    for source in [*sources, [Image.fromarray(picture) for picture in pictures]]:
        np.testing.assert_allclose(encode(backbone("resnet"), source), expected, atol=1e-5)


@pytest.mark.parametrize("family", ["resnet", "vit"])
def test_the_size_that_the_model_sees_can_be_set(family, backbone, encode):
    pictures = [COLOUR[:3], COLOUR[:1, :1], COLOUR]
    model = backbone(family, image_size=48)
    assert encode(model, pictures).shape == (3, 32)
    assert model.collate(pictures)["pixel_values"].shape == (3, 3, 48, 48)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_any_format_and_rate_gives_the_same_mono_tone(suffix, rate, tmp_path):
    soundfile.write(tmp_path / f"a.{suffix}", np.stack([2 * tone(rate), 0 * tone(rate)], 1), rate)
    samples = read_clip(tmp_path / f"a.{suffix}", 16000, 100_000)
    np.testing.assert_allclose(samples[1000:7000], tone(16000)[1000:7000], atol=0.06)
    assert len(samples) == pytest.approx(8000, abs=1)


@pytest.mark.parametrize("family", ["wav2vec2", "whisper"])
def test_short_silent_and_long_clips_are_encoded_and_counted(family, backbone, encode, tmp_path):
    clips = [tone(16000, 1), tone(16000, 3), np.zeros(500), np.array([0.5])]
    for n, samples in enumerate(clips):
        soundfile.write(tmp_path / f"{n}.wav", samples, 16000)
    with collect_notes() as notes:
        vectors = encode(backbone(family, max_seconds=1), [tmp_path / f"{n}.wav" for n in range(4)])
    assert notes == ["1 of 4 clips are silent.", "1 of 4 clips were truncated to 1 seconds."]
    np.testing.assert_allclose(vectors[0], vectors[1], atol=1e-5)


def test_clips_may_be_stored_as_hugging_face_stores_them(backbone, encode, cells, tmp_path):
    paths = cells("wav2vec2", 2)
    expected = encode(backbone("wav2vec2"), paths)
    for column in (
        [{"bytes": Path(path).read_bytes(), "path": "a.wav"} for path in paths],
        [{"array": soundfile.read(path)[0], "sampling_rate": 16000} for path in paths],
    ):
        pd.DataFrame({"x": column}).to_parquet(tmp_path / "a.parquet")
        np.testing.assert_allclose(encode(backbone("wav2vec2"), tmp_path / "a.parquet"), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_whole_number_samples_are_as_loud_as_in_their_file(backbone, dtype):
    samples = tone(16000)
    whole = (samples * np.iinfo(dtype).max).astype(dtype)
    cells = [{"array": array, "sampling_rate": 16000} for array in (whole, whole.tolist())]
    for cell in cells:
        np.testing.assert_allclose(
            read_clip(backbone("whisper").plain(cell), 16000, 8000), samples, atol=1e-4
        )


@pytest.mark.parametrize("family", ["resnet", "wav2vec2"])
def test_every_unreadable_file_is_listed_before_the_model_loads(family, backbone, encode, cells, tmp_path):
    noise = np.random.default_rng(0).random((90, 90))
    if family == "resnet":
        Image.fromarray((noise * 255).astype(np.uint8)).save(tmp_path / "cut", "JPEG")
    else:
        soundfile.write(tmp_path / "cut", noise.ravel(), 16000, format="FLAC")
    os.truncate(tmp_path / "cut", (tmp_path / "cut").stat().st_size // 2)
    (tmp_path / "words").write_text("not found")
    paths = [*cells(family, 1), "gone", "cut", "", "words", ".", "gone"]
    pd.DataFrame({"x": paths, "y": 1}).to_csv(tmp_path / "a.csv", index=False)
    model = backbone(family)
    model.load_encoder = None
    with pytest.raises(FairError, match="Cannot read 6 of the 7 rows in column 'x'") as caught:
        encode(model, read_table(tmp_path / "a.csv", ["x"], only=True))
    lines = str(caught.value).splitlines()[1:-1]
    assert [line.split(":")[0].strip() for line in lines] == [f"line {n} of a.csv" for n in range(3, 9)]
    assert "does not exist" in lines[0]
    assert "the cell is empty" in lines[2]


def test_memory_does_not_grow_with_the_number_of_images(backbone, encode, tmp_path):
    for n in range(130):
        Image.new("RGB", (8, 8), (n, 0, 0)).save(tmp_path / f"{n}.png")
    paths = [str(tmp_path / f"{n}.png") for n in range(130)]
    model, peaks = backbone("resnet", image_size=256), []
    model.threads, collate, alive = 2, model.collate, set()

    def counted(cells):
        batch = collate(cells)
        alive.add(key := object())
        weakref.finalize(batch["pixel_values"], alive.discard, key)
        peaks.append(len(alive))
        return batch

    model.collate = counted
    encode(model, paths)
    assert len(peaks) > 20
    assert max(peaks) <= 5
