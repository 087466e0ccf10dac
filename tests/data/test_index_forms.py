"""An index that has been through a spreadsheet, pandas or Windows reads as the clean one."""

import csv
import io
import random
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import freshbeam
from freshbeam import UserError


def rows_of(folder):
    return list(csv.reader(io.StringIO((folder / "simulated.csv").read_text())))


def save(folder, rows, delimiter=",", encoding="utf-8", name="simulated.csv", **options):
    with (folder / name).open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter, **options).writerows(rows)
    return folder / name


def assert_same(found, clean):
    assert found.sensors == clean.sensors
    assert found.slot_seconds == clean.slot_seconds
    for name in ("labels", "power", "passes", "ticks"):
        np.testing.assert_array_equal(getattr(found, name), getattr(clean, name))
    for name in ("gps", "box"):
        np.testing.assert_array_equal(found.observations[name], clean.observations[name])
    assert [p.name for p in found.observations["camera"]] == [
        p.name for p in clean.observations["camera"]
    ]


def cells(change):
    return lambda rows: [rows[0], *([change(cell) for cell in row] for row in rows[1:])]


CHANGES = {
    "headers": lambda rows: [[f" {name.upper()} " for name in rows[0]], *rows[1:]],
    "backslashes": cells(lambda cell: cell.replace("/", "\\")),
    "letter case": cells(str.lower),
    "decimal commas": cells(lambda cell: f"{cell},0" if cell.isdigit() else cell),
    "shuffled": lambda rows: [rows[0], *random.Random(0).sample(rows[1:], len(rows) - 1)],
    "sorted": lambda rows: [rows[0], *sorted(rows[1:], key=lambda row: row[-3])],
    "row twice": lambda rows: [*rows, rows[7]],
    "pandas index": lambda rows: [[n - 1 if n else "", *row] for n, row in enumerate(rows)],
    "empty rows": lambda rows: [*rows[:5], [], [""] * 9, *rows[5:], []],
    "title": lambda rows: [["Drive test, März"], [], *rows],
}


@given(
    st.sets(st.sampled_from([*CHANGES])),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_mix_of_forms(short_street, chosen, delimiter, encoding, quoting):
    rows = rows_of(short_street)
    for name in CHANGES:
        rows = CHANGES[name](rows) if name in chosen else rows
    if "row twice" in chosen and "pandas index" in chosen:
        rows = [row for row in rows if row[:1] != [130]]
    path = save(short_street, rows, delimiter, encoding, "saved.txt", quoting=quoting)
    try:
        assert_same(freshbeam.load(path), freshbeam.load(short_street))
    finally:
        path.unlink()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_accents_and_spaces_in_paths(scenario, short_street, encoding):
    (scenario / "unit1").rename(scenario / unicodedata.normalize("NFD", "unité un"))
    rename = cells(lambda cell: cell.replace("unit1/", "unité un/"))
    save(scenario, rename(rows_of(scenario)), ";", encoding)
    assert_same(freshbeam.load(scenario), freshbeam.load(short_street))


def test_stamps_alone_restore_the_order_across_midnight(scenario, short_street):
    rows = rows_of(scenario)
    for number, row in enumerate(rows[1:]):
        seconds, tenth = divmod(863_950 + number, 10)
        row[-1] = (
            f"['{seconds // 3600 % 24:02}-{seconds // 60 % 60:02}-{seconds % 60:02}-{tenth * 100}']"
        )
    table = [[row[3], row[-3], row[-1]] for row in rows]  # no file numbers, and no index
    save(scenario, [table[0], *sorted(table[1:], key=lambda row: row[-1])])
    found = freshbeam.load(scenario)
    assert (found.labels == freshbeam.load(short_street).labels).all()
    assert found.slot_seconds == 0.1


def test_the_layout_of_scenarios_31_to_34(scenario, short_street):
    rows = rows_of(scenario)
    rows[0][-3:] = ["unit1_beam", "seq_index", "time_stamp"]
    for row in rows[1:]:
        hours, minutes, seconds, milli = row[-1][2:-2].split("-")
        row[-1] = f"{hours}:{minutes}:{seconds}-{milli}000"
    (scenario / "simulated.csv").unlink()
    save(scenario, rows, name="scenario31_dev.csv")
    assert_same(freshbeam.load(scenario), freshbeam.load(short_street))


def test_an_index_without_labels_or_passes(scenario, short_street):
    save(scenario, [[*row[:-3], row[-1]] for row in rows_of(scenario)])
    found = freshbeam.load(scenario)
    assert_same(found, freshbeam.load(short_street))
    assert "gaps in time" in found.problems["passes not given"][0]


def vision_task(scenario, keep=slice(None)):
    rows = [[row[1], row[2], row[-3]] for row in rows_of(scenario)[1:]]
    random.Random(0).shuffle(rows)
    (scenario / "simulated.csv").unlink()
    header = ["index", "unit1_rgb_1", "unit1_pwr_1", "beam_index_1"]
    for name, part in [("train", rows[:90]), ("val", rows[90:110]), ("test", rows[110:])][keep]:
        numbered = ([number, *row] for number, row in enumerate(part, 1))
        save(scenario, [header, *numbered], name=f"scenario5_dev_{name}.csv")


def test_a_task_release_is_one_recording_from_any_of_its_files(scenario, short_street):
    vision_task(scenario)
    for data in (scenario, scenario / "scenario5_dev_val.csv"):
        assert (freshbeam.load(data).power == freshbeam.load(short_street).power).all()


def test_rows_of_an_absent_task_file_still_count_toward_age(scenario):
    vision_task(scenario, slice(1))
    found = freshbeam.load(scenario)
    numbers = [int(path.stem.split("_")[1]) for path in found.observations["camera"]]
    within = ~found.new_pass[1:]
    assert (np.diff(found.ticks) == np.diff(numbers))[within].all() and len(found) == 90


def test_ages_are_refused_where_the_order_is_lost(scenario):
    rows = [[row[3], row[-3]] for row in rows_of(scenario)]
    save(scenario, CHANGES["shuffled"](rows))
    with pytest.raises(UserError, match=r"Ages cannot be computed.*shuffled"):
        freshbeam.load(scenario).require_order()


def test_rows_sorted_by_beam_cannot_pass_for_time_order(recording, tmp_path):
    rows = sorted(zip((recording.labels + 1).tolist(), recording.passes.tolist(), strict=True))
    assert freshbeam.load(save(tmp_path, [["beam", "pass"], *rows])).disorder


def test_the_index_column_orders_files_that_are_numbered_at_random(scenario, short_street):
    rows = [[row[0], row[4], row[-3]] for row in rows_of(scenario)]
    for row, number in zip(rows[1:], random.Random(0).sample(range(130), 130), strict=True):
        row[1] = (scenario / row[1]).rename(scenario / f"fix_{number}.txt").name
    found = freshbeam.load(save(scenario, CHANGES["shuffled"](rows)))
    assert (found.labels == freshbeam.load(short_street).labels).all()


def test_vehicle_to_vehicle_is_out_of_scope(tmp_path):
    header = ["abs_index", "unit1_pwr1", "unit1_pwr2", "unit1_overall-beam"]
    with pytest.raises(UserError, match="vehicle-to-vehicle"):
        freshbeam.load(save(tmp_path, [header, [1, "a", "b", 0]]))


def test_two_indexes_are_ambiguous(scenario):
    save(scenario, rows_of(scenario), name="copy.csv")
    with pytest.raises(UserError, match="several indexes"):
        freshbeam.load(scenario)


@given(st.text('timebeam,;"\n\r\0 0123.-:é', max_size=80))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(f"time,beam\n{text}".encode())
    try:
        found = freshbeam.load(path)
    except UserError as error:
        assert "any.csv" in str(error)
    else:
        assert (np.diff(found.ticks) > 0).all()
