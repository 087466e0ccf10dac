"""Playing a recording to an exported model, slot by slot, as a testbed would."""

from freshbeam.conventions import NONE
from freshbeam.data.recording import Recording
from freshbeam.data.untaken import Untaken
from freshbeam.evaluation.outcome import Journal, Outcome
from freshbeam.runtime import Predictor


def stream(predictor: Predictor, recording: Recording) -> Outcome:
    """`recording` is matched to the model, and needs no labels."""
    recording.check_playable([predictor.budget], predictor.loop.search is not None)
    journal = Journal(recording, predictor.budget)
    new_pass = recording.new_pass
    clock = recording.clock(predictor.slot_seconds).tolist()
    captured = {s: recording.clock(predictor.slot_seconds, s) for s in recording.sensors}
    reports = Untaken(recording)
    predictor.slot_seconds = 1.0  # the recording's clock counts slots
    for row, now in enumerate(clock):
        if new_pass[row]:
            predictor.reset()
        asked = predictor.loop.sense
        taken = {s: report for s in asked if (report := reports.take(s, row)) != NONE}
        arrived = {s: recording.observations[s][report] for s, report in taken.items()}
        age = {s: now - captured[s][report] for s, report in taken.items()}
        choice = predictor.step(time=now, age=age, **arrived)
        missed = any(arrived.get(s) is None or s in choice.rejected for s in asked)
        journal.note(predictor.loop, row, asked, missed, choice)
    return journal.outcome()
