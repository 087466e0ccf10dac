import json

import pytest

from freshbeam import UserError
from freshbeam.core.codebook import Codebook

SECTORS = Codebook((0, 1, 2, 3, 61, 63))


def test_a_whole_codebook_shows_the_radios_ids():
    assert SECTORS.ids.tolist() == SECTORS.numbers.tolist() == [0, 1, 2, 3, 61, 63]
    assert SECTORS.index_of_id(61) == SECTORS.index_of_number(61) == 4


def test_a_reduced_codebook_counts_from_1_and_keeps_the_ids():
    half = SECTORS.keep(3)
    assert (half.ids.tolist(), half.numbers.tolist()) == ([0, 2, 61], [1, 2, 3])
    assert half.index_of_id(61) == half.index_of_number(3) == 2
    assert Codebook.counted(64).keep(32).ids[16] == 33


@pytest.mark.parametrize(("beam", "why"), [(1, "left out"), (4, "not exist"), ("2", "not exist")])
def test_another_id_is_refused_with_the_right_ones(beam, why):
    with pytest.raises(UserError, match=f"{why}.*0, 2, 61"):
        SECTORS.keep(3).index_of_id(beam)


@pytest.mark.parametrize("codebook", [SECTORS, SECTORS.keep(2), Codebook.counted(8, 0)])
def test_it_survives_json(codebook):
    assert Codebook.restore(json.loads(json.dumps(codebook.describe()))) == codebook


def test_format_1_stored_counts():
    assert Codebook.restore({"beams": 32, "codebook": 64}) == Codebook.counted(64).keep(32)
