"""Indexes in the layouts that DeepSense and its baselines have published."""

import shutil

import numpy as np
import pandas as pd
import pytest

import freshbeam
from freshbeam import UserError


@pytest.fixture
def index(scenario):
    return pd.read_csv(scenario / "simulated.csv")


@pytest.fixture
def reload(scenario):
    def load(table, **options):
        table.to_csv(scenario / "simulated.csv", index=False)
        return freshbeam.load(scenario, **options)

    return load


@pytest.fixture(scope="module")
def whole(short_street):
    return freshbeam.load(short_street)


def test_boxes_are_found_by_their_frames_name(index, reload, whole, scenario):
    shutil.rmtree(scenario / "unit1/camera_data")
    found = reload(index.drop(columns="unit1_bbox"))
    np.testing.assert_array_equal(found.observations["box"], whole.observations["box"])


@pytest.mark.parametrize("renumbered", [False, True])
def test_with_rows_removed_ages_come_from_the_stamps(index, reload, whole, renumbered):
    thin = index.iloc[::3]
    found = reload(thin.assign(index=range(len(thin))) if renumbered else thin)
    assert (np.diff(whole.clock(0.5)) == 1).all()
    steps = np.diff(found.clock(whole.slot_seconds))[~found.new_pass[1:]]
    assert steps == pytest.approx(3, abs=0.05)


def test_without_stamps_removed_rows_are_counted(index, reload):
    found = reload(index.iloc[::3, :-1])
    assert (np.diff(found.clock(0.1))[~found.new_pass[1:]] == 3).all()


def test_the_count_of_beams_is_not_assumed(index, reload):
    labels = (index.unit1_beam_index + 1) // 2
    found = reload(index[["index", "unit1_rgb"]].assign(unit1_beam=labels))
    assert found.beams == labels.max() and not found.codebook_known


def test_lists_in_cells_are_read_once_their_columns_are_named(index, reload, whole):
    places = [str([row / 200, 0.06]) for row in range(130)]
    table = index[["index", "unit1_rgb"]].assign(unit2_pos=places, unit1_beam_64=whole.labels + 1)
    with pytest.raises(UserError, match="unit2_pos, unit1_beam_64 were ignored"):
        reload(table).require_labels()
    found = reload(table, columns="position=unit2_pos,beam=unit1_beam_64")
    assert (found.labels == whole.labels).all()
    assert found.observations["position"][20].tolist() == [0.1, 0.06]


def test_boxes_in_pixels_are_named_so(index, reload, whole):
    boxes = [f"[{5 * row}, 483, {5 * row + 100}, 536]" for row in range(130)]
    table = pd.DataFrame({"index": range(130), "img_path": index.unit1_rgb, "bbox": boxes})
    found = reload(table.assign(beam_index=whole.labels + 1).sample(frac=1, random_state=0))
    assert (found.labels == whole.labels).all() and not found.disorder
    with pytest.raises(UserError, match="box: in pixels"):
        freshbeam.train(found)


def test_the_names_of_scenario_35(index, reload, whole):
    names = {"unit2_loc": "unit2_gps", "unit1_pwr_60ghz": "unit1_pwr"}
    found = reload(index.rename(columns=names | {"unit1_beam_index": "best_beam"}))
    assert (found.observations["gps"] == whole.observations["gps"]).all()
    assert (found.labels == whole.labels).all() and found.ignored == ["unit1_loc"]


def test_a_drones_height_is_in_feet(index, reload, scenario):
    (scenario / "height.txt").write_text("100\n")
    found = reload(index.assign(unit2_height="height.txt"))
    assert found.observations["gps"][:, 2] == pytest.approx(30.48)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("unit1_rgb_2", "2022 challenge"),
        ("unit1_blockage", "blockage"),
        ("blockage_final", "blockage"),
    ],
)
def test_other_tasks_are_named(index, reload, column, cause):
    with pytest.raises(UserError, match=cause):
        reload(index.assign(**{column: 0}))


def test_a_missing_folder_is_named(scenario, index, reload):
    shutil.rmtree(scenario / "unit2")
    with pytest.raises(UserError, match=r"all files absent: such as \./unit2/GPS_data"):
        freshbeam.train(reload(index[["index", "unit2_loc", "unit1_beam_index"]]))


def test_only_scenario_9_gets_the_papers_split(ramp):
    assert len(ramp(5964).rows("train")) == 2982
    assert len(ramp(5964, name="scenario9").rows("train")) == 3000


@pytest.mark.parametrize(
    ("lines", "places", "chosen"),
    [
        (["0 .2 .5 .1 .1", "1 .7 .5 .1 .1"], [0.2], 0.2),
        (["0 .2 .5 .1 .1 .6", "0 .7 .5 .1 .1 .9"], [0.7, 0.2], 0.7),
        (["0 .2 .5 .1 .1", "0 .7 .5 .1 .1"], [0.2, 0.7], np.nan),
        (["2 .2 .5 .1 .1 .9", "7 .7 .5 .1 .1 .6"], [0.2, 0.7], 0.2),  # a car and a truck
    ],
)
def test_every_box_that_may_be_the_users_is_kept(scenario, lines, places, chosen):
    for path in (scenario / "resources/annotations/bbox").iterdir():
        path.write_text("\n".join(lines))
    found = freshbeam.load(scenario)
    assert found.candidates["box"][9][:, 0].tolist() == places
    np.testing.assert_equal(found.observations["box"][9, 0], chosen)
    assert freshbeam.inspect(found)["observations"]["box"] == 130
