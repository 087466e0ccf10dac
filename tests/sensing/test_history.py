import pytest

from freshbeam.data.inputs import Inputs
from freshbeam.errors import Rejected
from freshbeam.sensing.budget import Budget
from freshbeam.sensing.history import History
from freshbeam.sensing.sensors import Gps
from freshbeam.sensing.spec import Spec


def seen(recording, budget, **options):
    gps = Gps.fit([recording.observations["gps"][recording.present("gps")]])
    inputs = Inputs(recording, Spec({"gps": gps}, recording.codebook, None, **options))
    return inputs.under(Budget.parse(budget), "accumulated", 0)


def test_ages_of_a_window(ramp):
    ages = seen(ramp(), 0.3, window=2).ages[:, 0]  # slots 4, 7 and 10 are sensed
    assert ages[:10, 0].tolist() == [-1, -1, -1, 0, 1, 2, 0, 1, 2, 0]
    assert ages[:10, 1].tolist() == [-1, -1, -1, -1, -1, -1, 3, 4, 5, 3]


def test_a_missed_observation_spends_the_budget_and_age_grows(ramp):
    gps = ramp().observations["gps"].copy()
    gps[19] = 0  # no fix
    result = seen(ramp(gps=gps), 0.1)
    assert result.sensed[19, 0]
    assert result.ages[[18, 19, 28, 29], 0, 0].tolist() == [9, 10, 19, 0]


def test_only_a_history_within_passes_forgets(ramp):
    assert seen(ramp(), 0.1).ages[20, 0, 0] == 1
    assert seen(ramp(), 0.1, within_pass=True).ages[20, 0, 0] == -1


def test_an_older_observation_never_displaces_a_newer_one():
    history = History(2).add(5, "five").add(3, "three").add(4, "four")
    for captured, why in ((1, "older"), (5, "repeated")):
        with pytest.raises(Rejected, match=why):
            history.add(captured, "late")
    assert history.recent == ((5, "five"), (4, "four"))
