import numpy as np
import pandas as pd
import pytest

from bdi_pomdp.experiments.comparison import analysis

INF = np.inf

# Solved, failed and timed out: table 7 of Howe and Dahlman (2002).
TABLE_7 = {
    "W1": (286, 664, 533),
    "W2": (255, 1082, 147),
    "X1": (502, 973, 3),
    "X2": (441, 940, 103),
    "Y1": (387, 750, 339),
    "Y2": (382, 771, 329),
    "Z1": (240, 1043, 201),
    "Z2": (276, 959, 248),
    "Z3": (268, 963, 252),
    "Z4": (421, 878, 184),
}


@pytest.mark.parametrize(
    ("old", "new", "statistic", "p_value"),
    [
        ("W1", "W2", "320.96", ".0001"),
        ("X1", "X2", "98.84", ".0001"),
        ("Y1", "Y2", ".46", ".79"),
        ("Z1", "Z2", "10.96", ".004"),
        ("Z2", "Z3", ".158", ".924"),
        ("Z3", "Z4", "48.50", ".0001"),
    ],
)
def test_chi_square_gives_table_8_to_its_last_digit(old, new, statistic, p_value):
    test = analysis.chi_square([TABLE_7[old], TABLE_7[new]])
    assert test.freedom == 2
    for found, printed in ((test.statistic, statistic), (test.p_value, p_value)):
        assert abs(found - float(printed)) <= 10.0 ** -len(printed.partition(".")[2])


def test_chi_square_leaves_out_outcomes_that_never_came():
    assert analysis.chi_square([[10, 0, 0], [0, 0, 10]])[:2] == (pytest.approx(20), 1)
    assert analysis.chi_square([[4, 0, 0], [4, 0, 0]])[:3] == (0, 0, 1)


def test_the_paired_test_is_the_sign_test_for_two_solvers():
    outcomes = np.array([[0, 2]] * 4 + [[0, 0], [1, 1]] * 5)
    assert analysis.paired_p_value(outcomes, seed=0) == pytest.approx(2 / 2**4, abs=0.02)


def test_ranks_go_by_models_solved_then_by_time_and_move_with_the_cutoff():
    times = np.array([[0.1, 3, 4, 4], [INF, 3, 4, 4]])
    assert analysis.ranks(times, 10).tolist() == [4, 1, 2, 2]
    assert analysis.ranks(times, 10, by_time=False).tolist() == [4, 1, 1, 1]
    assert analysis.ranks(times, 1).tolist() == [1, 2, 2, 2]


def test_rank_dominance_matches_counting_and_gives_ties_to_neither():
    # Of the six pairs of models, the first solver wins three and ties three.
    times = np.array([[1, INF]] * 3 + [[INF, 1]])
    shares = analysis.rank_dominance(times, 10, size=2, seed=0)
    assert shares == pytest.approx(np.array([[0, 0.5], [0, 0]]), abs=0.05)


def test_the_interval_of_a_time_ratio_covers_at_its_stated_rate():
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(2000):
        times = np.exp(random.normal(size=(9, 1)) * 3 + random.normal(size=(9, 2))) * [3, 1]
        times[0, 1] = INF
        low, high = analysis.log_ratio(times, 0, 1).interval()
        covered += low <= np.log(3) <= high
    assert covered / 2000 == pytest.approx(0.95, abs=0.015)


def test_a_model_counts_once_by_its_median_run():
    made = {
        "z": [("solved", 3), ("failed", 0), ("solved", 1)],
        "a": [("timed out", 9), ("solved", 1), ("timed out", 9)],
        "m": [("failed", 1), ("solved", 1)],
    }
    rows = [("one", "kind", name, *run) for name, runs in made.items() for run in runs]
    runs = pd.DataFrame(rows, columns=["model", "kind", "solver", "outcome", "seconds"])
    contest = analysis.Contest(runs, cutoff=9)
    assert contest.medians["solver"].tolist() == contest.solvers == ["z", "a", "m"]
    assert contest.times.tolist() == [[3, INF, INF]]
    assert analysis.count_outcomes(contest.outcomes).tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0]]
