"""The paper's twelve claims, judged on paired runs.

A claim is a list of differences that must all be above zero. It holds if every one's 95% interval
is, and fails if any one's lies wholly below.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import pandas as pd

from freshbeam.studies.results import half_interval

NEAR = 0.05  # of accuracy: "near full sensing"
SAME = 0.02  # of accuracy: "matches", "gains nothing"
LOSSES = ("", ", KL 0.1", ", KL 0.9")

Differences = dict[str, pd.Series]


class Runs:
    """Accuracy in each run. Asking for what the study lacks raises `KeyError`."""

    def __init__(self, table: pd.DataFrame) -> None:
        table = table[[not isinstance(budget, str) for budget in table.budget]]
        self.table = table.set_index(["variant", "budget", "run"]).sort_index()
        planned = table[table.variant != "Full sensing"]
        self.budgets: list[float] = sorted(set(planned.budget))

    def between(self, low: float, high: float) -> list[float]:
        return [budget for budget in self.budgets if low <= budget <= high]

    def __call__(self, variant: str, budgets: list[float] | None = None, k: int = 1) -> pd.Series:
        """Top-k, averaged over these budgets or over all."""
        budgets = self.budgets if budgets is None else budgets
        if not budgets:
            raise KeyError(variant)
        each = [self.table.loc[(variant, budget), f"top{k}"] for budget in budgets]
        return pd.concat(each, axis=1).mean(axis=1, skipna=False)


def _doubling(top: Runs) -> Differences:
    return {"gate − 1.8 × no age": top("Gate", [0.1]) - 1.8 * top("No age", [0.1])}


def _fusions(top: Runs) -> Differences:
    pairs = [(a, b) for a in ("Gate", "Multiply") for b in ("Add", "Concat")]
    return {f"{a} − {b}".lower(): top(a) - top(b) for a, b in pairs}


def _near_full(top: Runs) -> Differences:
    near = top("Full sensing", [1], 3) - NEAR
    last = top.between(0.2, 0.49)[-1:]
    return {
        "gate at 0.2 − (full − 5)": top("Gate", [0.2], 3) - near,
        "(full − 5) − no age below 0.5": near - top("No age", last, 3),
    }


def _policies(top: Runs) -> Differences:
    partial = top.between(0, 0.99)
    uneven = [b for b in partial if Fraction(b).limit_denominator(1000).numerator > 1]

    def lead(policy: str, budgets: list[float]) -> pd.Series:
        return top("Gate", budgets) - top(f"Gate, {policy}", budgets)

    return {
        "accumulated − random": lead("random", partial),
        "accumulated − uniform, where they differ": lead("uniform", uneven),
        "lead over random, lowest − highest budget": lead("random", partial[:1])
        - lead("random", partial[-1:]),
    }


def _uniform(top: Runs) -> Differences:
    gain = top("Gate, uniform", top.between(0.51, 0.99)) - top("Gate, uniform", [0.5])
    return {"2 − gain over 0.5 (the schedule is the same)": SAME - gain}


def _collapse(top: Runs) -> Differences:
    stale = top("No age, FS training", [0.1])
    return {
        "half of full sensing − FS training at 0.1": top("Full sensing", [1]) / 2 - stale,
        "LS − FS training at 0.1": top("No age", [0.1]) - stale,
    }


def _windows(top: Runs) -> Differences:
    high = top.between(0.5, 1)
    return {f"gate, W=1 − W={w}": top("Gate") - top(f"Gate, W={w}") for w in (2, 3)} | {
        f"no age from 0.5, W={w} − W=1": top(f"No age, W={w}", high) - top("No age", high)
        for w in (2, 3)
    }


def _losses(top: Runs) -> Differences:
    mse, light, heavy = (f"FS-Img-KD{loss}" for loss in LOSSES)
    low, high = top.between(0, 0.3), top.between(0.5, 1)
    return {
        "γ 0.1 − γ 0.9 up to 0.3": top(light, low) - top(heavy, low),
        "γ 0.9 − γ 0.1 from 0.5": top(heavy, high) - top(light, high),
        "MSE + 2 − γ 0.1": top(mse) + SAME - top(light),
        "MSE + 2 − γ 0.9": top(mse) + SAME - top(heavy),
    }


def _by_loss(top: Runs, teacher: str) -> pd.DataFrame:
    return pd.concat([top(f"{teacher}-Img-KD{loss}") for loss in LOSSES], axis=1, keys=LOSSES)


def _teachers(top: Runs) -> Differences:
    lead = _by_loss(top, "FS") - _by_loss(top, "LS")
    return {"FS − LS teacher": lead.mean(axis=1, skipna=False)}


def _distillation(top: Runs) -> Differences:
    pairs = {"Age-KD": "Student", "FS-Img-KD": "Student, no age", "LS-Img-KD": "Student, no age"}
    differences = {}
    for taught, alone in pairs.items():
        gains = {budget: top(taught, [budget]) - top(alone, [budget]) for budget in top.budgets}
        worst = min(gains, key=lambda budget: gains[budget].mean())
        differences[f"{taught} − undistilled at its worst budget, {worst:g}"] = gains[worst]
    return differences | {f"Age-KD − {other}": top("Age-KD") - top(other) for other in [*pairs][1:]}


def _stall(top: Runs) -> Differences:
    full = top("Student", [1])
    return {
        "2 − gain from 0.5 to 1": SAME - (full - top("Student", [0.5])),
        "Age-KD − undistilled at 1": top("Age-KD", [1]) - full,
    }


def _regime(top: Runs) -> Differences:
    (regime,) = _teachers(top).values()
    losses = (_by_loss(top, "FS") + _by_loss(top, "LS")) / 2
    spread = losses[losses.mean().idxmax()] - losses[losses.mean().idxmin()]
    return {"the teacher's effect − the loss's": regime * (-1 if regime.mean() < 0 else 1) - spread}


@dataclass
class Claim:
    text: str
    differences: Callable[[Runs], Differences]
    paper: str = "no number"
    quoted: tuple[tuple[str, float, int], ...] = ()  # our own of those: variant, budget and k


CLAIMS = (
    Claim(
        "At a budget of 0.1 the gate nearly doubles the top-1 of no age.",
        _doubling,
        "47% and 22%",
        (("Gate", 0.1, 1), ("No age", 0.1, 1)),
    ),
    Claim("Gate and multiply are better than add and concat.", _fusions),
    Claim(
        "Top-3 comes near full sensing at 0.2 with age, and not before 0.5 without.",
        _near_full,
        "95% and 95%",
        (("Gate", 0.2, 3), ("No age", 0.5, 3)),
    ),
    Claim("Accumulated is the best policy, and most so at low budgets.", _policies),
    Claim("Uniform does not improve between 0.5 and 1.", _uniform),
    Claim(
        "Full-sampling training collapses under a budget.",
        _collapse,
        "12%",
        (("No age, FS training", 0.1, 1),),
    ),
    Claim("W=1 is best with age; without, longer windows win at higher budgets.", _windows),
    Claim("KL wants γ 0.1 at low budgets and 0.9 at high; MSE matches the better.", _losses),
    Claim("A full-sampling teacher makes the better student.", _teachers),
    Claim("Distillation helps at every budget, and Age-KD is best.", _distillation),
    Claim("The undistilled student with age stalls.", _stall, "47%", (("Student", 1, 1),)),
    Claim("The teacher's regime matters more than the distillation loss.", _regime),
)


def judge(table: pd.DataFrame) -> list[dict[str, str]]:
    """Each claim's verdict and evidence, in points of accuracy. Empty if none was studied."""
    top = Runs(table)
    verdicts = [{"number": str(n), **_judge(claim, top)} for n, claim in enumerate(CLAIMS, 1)]
    return verdicts if any(verdict["evidence"] for verdict in verdicts) else []


def _judge(claim: Claim, top: Runs) -> dict[str, str]:
    row = {"claim": claim.text, "paper": claim.paper, "verdict": "undecided"}
    try:
        differences = {name: runs.dropna() for name, runs in claim.differences(top).items()}
    except (KeyError, ValueError):
        return row | {"ours": "its curves or budgets were not run", "evidence": ""}
    bounds = {name: (runs.mean(), half_interval(runs)) for name, runs in differences.items()}
    if any(mean + half < 0 for mean, half in bounds.values()):
        row["verdict"] = "fails"
    elif all(mean - half > 0 for mean, half in bounds.values()):
        row["verdict"] = "holds"
    evidence = [
        f"{name}: {100 * mean:+.1f} ± {100 * half:.1f}" for name, (mean, half) in bounds.items()
    ]
    ours = [
        f"{top(variant, [budget], k).mean():.0%}" if budget in top.budgets else "not run"
        for variant, budget, k in claim.quoted
    ]
    return row | {"ours": " and ".join(ours), "evidence": "; ".join(evidence).replace(" ± nan", "")}
