"""Playing a recording to an exported model, slot by slot, as a testbed would."""

from freshbeam.data.recording import Recording
from freshbeam.evaluation.outcome import Journal, Outcome
from freshbeam.runtime import Predictor


def stream(predictor: Predictor, recording: Recording) -> Outcome:
    """`recording` is matched to the model, and needs no labels."""
    recording.check_playable([predictor.budget], predictor.loop.search is not None)
    journal = Journal(recording, predictor.budget)
    new_pass = recording.new_pass
    clock = recording.clock(predictor.slot_seconds).tolist()
    predictor.slot_seconds = 1.0  # the recording's clock counts slots
    for row, now in enumerate(clock):
        if new_pass[row]:
            predictor.reset()
        asked = predictor.loop.sense
        arrived = {s: recording.observations[s][row] for s in asked if s in recording.sensors}
        choice = predictor.step(time=now, **arrived)
        missed = any(choice.ages[sensor] != 0 for sensor in asked)
        journal.note(predictor.loop, row, asked, missed, choice)
    return journal.outcome()
