"""The paper's twelve claims, judged on paired runs.

A claim is a list of differences that must all be above zero. It holds if every one's 95% interval
is, and fails if any one's lies wholly below. Its curves are the variants with ids "paper/...".
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import pandas as pd

from freshbeam.studies.intervals import average, by_pass, by_run, interval

PREFIX = "paper/"
NEAR = 0.05  # of accuracy: "near full sensing"
SAME = 0.02  # of accuracy: "matches", "gains nothing"
STALL = 0.47  # where the paper's undistilled student stops
LOSSES = ("", "-kl-0.1", "-kl-0.9")

Differences = dict[str, pd.DataFrame]


class Runs:
    """Accuracy by run and pass. Asking for what the study lacks raises `KeyError`."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.points = {
            (name.removeprefix(PREFIX), budget): its
            for (name, budget), its in rows[rows.swept.isna()].groupby(["id", "budget"], sort=False)
            if name.startswith(PREFIX) and not isinstance(budget, str)
        }
        self.budgets = sorted({budget for name, budget in self.points if name != "full-sensing"})

    def between(self, low: float, high: float) -> list[float]:
        return [budget for budget in self.budgets if low <= budget <= high]

    def __call__(self, name: str, budgets: list[float] | None = None, k: int = 1) -> pd.DataFrame:
        """Top-k, averaged over these budgets or over all."""
        budgets = self.budgets if budgets is None else budgets
        if not budgets:
            raise KeyError(name)
        return average([by_pass(self.points[name, budget], f"top{k}") for budget in budgets])


def _mean(table: pd.DataFrame) -> float:
    return float(by_run(table).mean())


def _doubling(top: Runs) -> Differences:
    return {"gate − 1.8 × no age": top("gate", [0.1]) - 1.8 * top("no-age", [0.1])}


def _fusions(top: Runs) -> Differences:
    pairs = [(a, b) for a in ("gate", "multiply") for b in ("add", "concat")]
    return {f"{a} − {b}": top(a) - top(b) for a, b in pairs}


def _near_full(top: Runs) -> Differences:
    near = top("full-sensing", [1], 3) - NEAR
    last = top.between(0.2, 0.49)[-1:]
    return {
        "gate at 0.2 − (full − 5)": top("gate", [0.2], 3) - near,
        "(full − 5) − no age below 0.5": near - top("no-age", last, 3),
    }


def _policies(top: Runs) -> Differences:
    partial = top.between(0, 0.99)
    uneven = [b for b in partial if Fraction(b).limit_denominator(1000).numerator > 1]

    def lead(policy: str, budgets: list[float]) -> pd.DataFrame:
        return top("gate", budgets) - top(f"gate-{policy}", budgets)

    return {
        "accumulated − random": lead("random", partial),
        "accumulated − uniform, where they differ": lead("uniform", uneven),
        "lead over random, lowest − highest budget": lead("random", partial[:1])
        - lead("random", partial[-1:]),
    }


def _uniform(top: Runs) -> Differences:
    gain = top("gate-uniform", top.between(0.51, 0.99)) - top("gate-uniform", [0.5])
    return {"2 − gain over 0.5 (the schedule is the same)": SAME - gain}


def _collapse(top: Runs) -> Differences:
    stale = top("fs-training", [0.1])
    return {
        "half of full sensing − FS training at 0.1": top("full-sensing", [1]) / 2 - stale,
        "LS − FS training at 0.1": top("no-age", [0.1]) - stale,
    }


def _windows(top: Runs) -> Differences:
    high = top.between(0.5, 1)
    return {f"gate, W=1 − W={w}": top("gate") - top(f"gate-w{w}") for w in (2, 3)} | {
        f"no age from 0.5, W={w} − W=1": top(f"no-age-w{w}", high) - top("no-age", high)
        for w in (2, 3)
    }


def _losses(top: Runs) -> Differences:
    mse, light, heavy = (f"fs-img-kd{loss}" for loss in LOSSES)
    low, high = top.between(0, 0.3), top.between(0.5, 1)
    return {
        "γ 0.1 − γ 0.9 up to 0.3": top(light, low) - top(heavy, low),
        "γ 0.9 − γ 0.1 from 0.5": top(heavy, high) - top(light, high),
        "MSE + 2 − γ 0.1": top(mse) + SAME - top(light),
        "MSE + 2 − γ 0.9": top(mse) + SAME - top(heavy),
    }


def _teachers(top: Runs) -> Differences:
    leads = [top(f"fs-img-kd{loss}") - top(f"ls-img-kd{loss}") for loss in LOSSES]
    return {"FS − LS teacher": average(leads)}


def _distillation(top: Runs) -> Differences:
    pairs = {"Age-KD": "student", "FS-Img-KD": "student-no-age", "LS-Img-KD": "student-no-age"}
    gains = {
        f"{taught} − undistilled at {budget:g}": top(taught.lower(), [budget])
        - top(alone, [budget])
        for taught, alone in pairs.items()
        for budget in top.budgets
    }
    return gains | {f"Age-KD − {name}": top("age-kd") - top(name.lower()) for name in [*pairs][1:]}


def _stall(top: Runs) -> Differences:
    full = top("student", [1])
    return {
        "(47 + 5) − undistilled at 1": STALL + NEAR - full,
        "2 − gain from 0.5 to 1": SAME - (full - top("student", [0.5])),
        "Age-KD − undistilled at 1": top("age-kd", [1]) - full,
    }


def _regime(top: Runs) -> Differences:
    (regime,) = _teachers(top).values()
    losses = [average([top(f"{by}-img-kd{loss}") for by in ("fs", "ls")]) for loss in LOSSES]
    spread = max(losses, key=_mean) - min(losses, key=_mean)
    return {"the teacher's effect − the loss's": regime * (-1 if _mean(regime) < 0 else 1) - spread}


@dataclass
class Claim:
    text: str
    differences: Callable[[Runs], Differences]
    paper: str = "no number"
    quoted: tuple[tuple[str, float, int], ...] = ()  # our own of those: id, budget and k


CLAIMS = (
    Claim(
        "At a budget of 0.1 the gate nearly doubles the top-1 of no age.",
        _doubling,
        "47% and 22%",
        (("gate", 0.1, 1), ("no-age", 0.1, 1)),
    ),
    Claim("Gate and multiply are better than add and concat.", _fusions),
    Claim(
        "Top-3 comes near full sensing at 0.2 with age, and not before 0.5 without.",
        _near_full,
        "95% and 95%",
        (("gate", 0.2, 3), ("no-age", 0.5, 3)),
    ),
    Claim("Accumulated is the best policy, and most so at low budgets.", _policies),
    Claim("Uniform does not improve between 0.5 and 1.", _uniform),
    Claim(
        "Full-sampling training collapses under a budget.",
        _collapse,
        "12%",
        (("fs-training", 0.1, 1),),
    ),
    Claim("W=1 is best with age; without, longer windows win at higher budgets.", _windows),
    Claim("KL wants γ 0.1 at low budgets and 0.9 at high; MSE matches the better.", _losses),
    Claim("A full-sampling teacher makes the better student.", _teachers),
    Claim("Distillation helps at every budget, and Age-KD is best.", _distillation),
    Claim("The undistilled student with age stalls near 47%.", _stall, "47%", (("student", 1, 1),)),
    Claim("The teacher's regime matters more than the distillation loss.", _regime),
)


def judge(rows: pd.DataFrame) -> list[dict[str, str]]:
    """Each claim's verdict on one recording, in points of accuracy. Empty if none was studied."""
    top = Runs(rows)
    verdicts = [{"number": str(n), **_judge(claim, top)} for n, claim in enumerate(CLAIMS, 1)]
    return verdicts if any(verdict["evidence"] for verdict in verdicts) else []


def _judge(claim: Claim, top: Runs) -> dict[str, str]:
    row = {"claim": claim.text, "paper": claim.paper, "verdict": "undecided"}
    try:
        found = {name: interval([table]) for name, table in claim.differences(top).items()}
    except KeyError:
        found = {}
    bounds = {name: each for name, each in found.items() if each}
    if not bounds or len(bounds) < len(found):
        return row | {"ours": "its curves or budgets were not run", "evidence": ""}
    if any(each.runs > 1 and each.high < 0 for each in bounds.values()):
        row["verdict"] = "fails"
    elif all(each.runs > 1 and each.low > 0 for each in bounds.values()):
        row["verdict"] = "holds"
    evidence = [
        f"{name}: {100 * each.mean:+.1f}"
        + f" [{100 * each.low:+.1f}, {100 * each.high:+.1f}]" * (each.runs > 1)
        for name, each in bounds.items()
    ]
    ours = [
        f"{_mean(top(name, [budget], k)):.0%}" if (name, budget) in top.points else "not run"
        for name, budget, k in claim.quoted
    ]
    return row | {"ours": " and ".join(ours), "evidence": "; ".join(evidence)}
