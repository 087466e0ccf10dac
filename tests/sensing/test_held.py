import numpy as np

from freshbeam.sensing.held import HeldFixes, usual_period


def news(receiver, fixes, times):
    return [t for fix, t in zip(fixes, times, strict=True) if receiver.is_news([fix, 7], t)]


def test_a_repeat_is_held_for_a_period_and_then_the_user_stands():
    fixes = [1] * 10 + [2] * 35 + [3] * 5
    assert news(HeldFixes(10), fixes, range(50)) == [0, 10, 22, 32, 42, 45]


def test_it_needs_not_see_every_slot():
    assert news(HeldFixes(10), [1, 1, 1, 1, 2], [0, 5, 20, 30, 31]) == [0, 20, 30, 31]


def test_the_last_passs_fix_is_no_news_in_the_next():
    receiver = HeldFixes(10)
    assert news(receiver, [1], [0]) == [0]
    receiver.new_pass()
    assert news(receiver, [1, 1, 2], [500, 501, 502]) == [502]


def test_the_usual_period():
    times = np.arange(100.0)
    assert usual_period((times // 7)[:, None], times, times == 0) == 7
    assert usual_period(np.ones((100, 2)), times, times == 0) == 0  # parked throughout
