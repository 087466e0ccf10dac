import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from freshbeam.errors import Rejected
from freshbeam.sensing.frames import decode
from freshbeam.sensing.sensors import SENSORS, Box, Gps, parse_numbers, restore

powers = st.lists(st.floats(1e-9, 1e3), min_size=2, max_size=70)
fractions = st.floats(0.01, 1).map(lambda value: round(value, 6))


@given(powers, st.sampled_from(["\n", "\r\n", " ", ",", ", ", ";", "\t"]))
def test_numbers_survive_any_separator(values, separator):
    assert parse_numbers(separator.join(f"{v:.18e}" for v in values)).tolist() == values


@given(powers, st.sampled_from(["\r\n", ";"]))
def test_numbers_survive_decimal_commas(values, separator):
    text = separator.join(f"{v:.18e}" for v in values).replace(".", ",")
    assert parse_numbers(text).tolist() == values


@given(st.tuples(fractions, fractions, fractions, fractions), st.integers(0, 3), st.integers(0, 3))
def test_the_transmitters_box_is_found_among_others(tmp_path_factory, box, before, after):
    path, other = tmp_path_factory.getbasetemp() / "box.txt", "1 0.5 0.5 0.1 0.1\r\n"
    path.write_text(other * before + "0 {} {} {} {}\n\n".format(*box) + other * after)
    assert tuple(Box.read(path)) == box


@given(st.binary(max_size=60) | st.text("0123456789.,e- \nan", max_size=40).map(str.encode))
def test_any_box_file_is_a_box_or_rejected(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(content)
    try:
        box = Box.check(Box.read(path))
    except Rejected:
        return
    assert box.shape == (4,) and np.isfinite(box).all()


def test_of_two_transmitters_the_surer_is_taken(tmp_path):
    (tmp_path / "box").write_text("0 .1 .1 .1 .1 0.4\n0 .7 .1 .1 .1 0.9\n")
    assert Box.read(tmp_path / "box")[0] == 0.7


def test_gps_is_metres_along_the_road():
    road = np.column_stack([np.full(101, 60.0), np.linspace(10, 10.001, 101)])  # 55.6 m, eastward
    gps = restore(Gps.fit([road]).describe())
    along, across = gps.prepare((60.0, 10.001)) * gps.scale + gps.mean
    assert (along, across) == pytest.approx((27.8, 0), abs=0.05)
    with pytest.raises(Rejected, match="far from the site"):
        gps.prepare((60.01, 10.0))


def test_each_of_two_sites_keeps_its_detail():
    road = np.column_stack([np.linspace(0, 4e-4, 50), np.zeros(50)])
    gps = Gps.fit([road + np.array([45, 7]), road + np.array([46, 8])])
    here, there = gps.prepare((45.0004, 7)), gps.prepare((46.0004, 8))
    assert here[0] == pytest.approx(there[0], abs=0.01) and abs(here[0]) > 1
    assert here[2] != there[2]


def test_an_array_gives_exactly_what_its_jpeg_gives(recording):
    path = recording.observations["camera"][5]
    array = np.asarray(Image.open(path))
    assert (decode(path, (224, 224)) == decode(array, (224, 224))).all()
    coarse = [decode(frame, (112, 64), coarse=True).astype(int) for frame in (path, array)]
    assert np.abs(coarse[0] - coarse[1]).mean() < 0.5


def test_a_huge_image_is_refused_before_it_is_decoded():
    file = io.BytesIO()
    Image.new("1", (9000, 9000)).save(file, "PNG")
    with pytest.raises(Rejected, match="50,000,000 pixels"):
        decode(file.getvalue(), (64, 64))


def saved(pixels, kind, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_frames_are_refused_by_their_depth(bits):
    pixels = np.linspace(0, 2**bits - 1, 64 * 64).astype(np.uint16).reshape(64, 64)
    header = f"P5 64 64 {2**bits - 1}\n".encode()
    files = [saved(pixels, "PNG"), saved(pixels, "TIFF"), header + pixels.astype(">u2").tobytes()]
    for frame in (pixels, Image.fromarray(pixels), *files):
        with pytest.raises(Rejected, match=f"{bits}-bit"):
            decode(frame, (32, 32))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_frame_is_turned_as_its_exif_says(kind):
    upright = np.zeros((256, 512, 3), np.uint8)
    upright[:128, :128] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = saved(np.rot90(upright), kind, exif=exif)
    for coarse in (False, True):
        assert (
            np.abs(decode(turned, (32, 16), coarse) - decode(upright, (32, 16)).astype(int)).mean()
            < 5
        )


def test_one_box_or_many_are_candidates():
    box, other = [0.5, 0.5, 0.1, 0.1], [0.2, 0.5, 0.1, 0.1]
    assert Box.candidates(box).tolist() == Box.candidates([box]).tolist() == [box]
    assert Box.candidates([[*box, 0.3], [*other, 0.9]]).tolist() == [other, box]
    assert Box.candidates([]).shape == (0, 4)
    with pytest.raises(Rejected, match="pixels"):
        Box.candidates([box, [819, 483, 920, 536]])


def test_importing_adds_no_warning_filter(python):
    code = (
        "import warnings, numpy, PIL.Image; before = [*warnings.filters]\n"
        "import freshbeam.sensing.frames; print(before == warnings.filters)"
    )
    assert python("-c", code).stdout.strip() == "True"


@pytest.mark.parametrize("size", [(960, 540), (1283, 721), (640, 360)])
@pytest.mark.parametrize("progressive", [False, True])
def test_decoding_only_the_top_rows_gives_the_same_there(recording, size, progressive):
    file = io.BytesIO()
    image = Image.open(recording.observations["camera"][5]).resize(size)
    image.save(file, "JPEG", progressive=progressive)
    whole, top = (decode(file.getvalue(), (120, 67), True, rows) for rows in (None, 24))
    assert (whole[:24] == top[:24]).all()
    assert top[40:].any() == (progressive or size[0] < 960)
    with pytest.raises(Rejected, match="truncated"):
        decode(file.getvalue()[:-2000], (120, 67), True, 24)


@pytest.mark.parametrize("name", ["camera", "box", "gps", "position", "lidar", "radar"])
def test_a_built_in_sensor_is_restored_as_itself(name):
    assert type(restore(SENSORS[name]().describe(), name)) is SENSORS[name]
