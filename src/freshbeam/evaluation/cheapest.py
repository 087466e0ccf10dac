"""The engineer's question: how little sensing and probing keeps the loss tolerable?"""

from collections.abc import Sequence
from typing import Any

from freshbeam import progress
from freshbeam.conventions import PathLike
from freshbeam.data.columns import Columns
from freshbeam.data.leaks import refuse_learnt
from freshbeam.data.reader import load
from freshbeam.data.recording import Recording
from freshbeam.errors import UserError
from freshbeam.evaluation.evaluate import describe
from freshbeam.evaluation.replay import Conditions, replay
from freshbeam.models.model import Model
from freshbeam.sensing.budget import parse_budgets

BUDGETS = "0.01,0.02,0.05,0.1,0.2,0.5,1"
PROBES = (0, 0.25, 0.5, 1, 2, 3, 4, 6, 8)


def cheapest(
    model: PathLike | Model,
    data: PathLike | Recording,
    loss: float,
    *,
    p95: bool = False,
    budget: Any = None,
    probes: Sequence[float] = PROBES,
    link: bool = False,
    policy: str | None = None,
    columns: Columns = None,
) -> list[dict[str, Any]]:
    """The pairs of budget and probes that lose at most `loss` dB, and that no other undercuts.

    They are chosen on the validation slots; each comes with its results on the test slots.
    The policy defaults to that of the training.
    """
    if not loss >= 0:
        raise UserError(f"loss (--loss) is {loss}. Give the tolerated loss in dB, such as 0.2.")
    model = Model.load(model)
    recording = load(data, columns=columns).matched(model.spec)
    recording.require_labels()
    if recording.power is None:
        raise UserError(f"{recording.name} has no powers, so no loss in dB. Use one that has.")
    sensors = [*model.spec.sensors]
    budgets = sorted(parse_budgets(budget or BUDGETS), key=lambda each: sum(each.shares(sensors)))
    metric = "power_loss_db_p95" if p95 else "power_loss_db"
    split = model.split_of(recording)
    refuse_learnt(model.record, recording, sensors, recording.rows("test", split))

    def results(these: list, how: Conditions, on: str) -> list[dict[str, Any]]:
        outcomes = replay(model, recording, these, how, recording.rows(on, split))
        return [describe(model, recording, outcome, how) for outcome in outcomes]

    pairs = []
    counts = sorted({count for count in probes if count <= model.spec.beams})
    with progress.bar("Searching", len(counts)) as advance:
        for count in counts:
            how = Conditions(
                **model.usual_options({"policy": policy, "probes": count, "link": link})
            )
            losses = [r[metric] for r in results(budgets, how, "validation")] if budgets else []
            enough = [n for n, value in enumerate(losses) if value is not None and value <= loss]
            if enough:
                (test,) = results([budgets[enough[0]]], how, "test")
                pair = {"max_probes": count, "validation_loss_db": losses[enough[0]]}
                pairs.append(test | pair | {"test_loss_db": test[metric]})
                budgets = budgets[: enough[0]]  # more probes must buy a lower budget
            advance(f"{count} probes")
    return pairs
