import numpy as np
import pytest
from scipy import stats

import bdi_pomdp as bp
from bdi_pomdp.trials.anova import Anova
from bdi_pomdp.trials.statistics import Moments, estimate, holm, paired_difference


@pytest.mark.parametrize("trials", [3, 25, 200])
def test_intervals_cover_at_their_stated_rate(trials):
    low, high = estimate(np.random.default_rng(0).normal(7, 2, (20_000, trials))).interval()
    assert np.mean((low < 7) & (high > 7)) == pytest.approx(0.95, abs=0.005)


def test_a_family_of_intervals_covers_all_at_once():
    low, high = estimate(np.random.default_rng(1).normal(size=(10_000, 12, 10))).interval(family=12)
    assert np.mean(((low < 0) & (high > 0)).all(axis=1)) == pytest.approx(0.951, abs=0.007)


def test_paired_difference_agrees_with_scipy():
    first, second = np.random.default_rng(2).normal(size=(2, 30))
    ours, theirs = paired_difference(first, second), stats.ttest_rel(first, second)
    assert ours.p_value() == pytest.approx(theirs.pvalue)
    assert ours.interval() == pytest.approx(tuple(theirs.confidence_interval()))


def test_blocks_and_missing_values_give_the_plain_moments():
    values = 1e6 + np.random.default_rng(3).normal(size=(2, 100))
    values[0, :40] = np.nan
    moments = Moments()
    for block in np.split(values, [7, 30, 31], axis=1):
        moments.add(block)
    assert moments.estimate().mean == pytest.approx(np.nanmean(values, axis=1), rel=1e-14)
    assert moments.estimate().error == pytest.approx(stats.sem(values, 1, nan_policy="omit"))


def test_degenerate_samples():
    assert np.isnan(estimate([1.0]).margin())
    assert np.isnan(estimate([np.nan, np.nan]).mean)
    assert estimate([0, 0, 0]).p_value() == 1
    assert estimate([2, 2, 2]).p_value() == 0


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.01, np.nan, 0.3], family=5) == pytest.approx([0.05, np.nan, 1], nan_ok=True)


def effects_of(samples, blocks=1):
    anova = Anova("abc"[: samples.ndim - 1], samples.shape[:-1])
    for block in np.array_split(samples, blocks, axis=-1):
        anova.add(block)
    return {"".join(effect.factors): effect for effect in anova.effects()}


def test_anova_of_two_levels_is_the_paired_t_test():
    samples = np.random.default_rng(4).normal(size=(2, 2, 15))
    effects = effects_of(samples, blocks=4)
    main = stats.ttest_rel(*samples.mean(axis=1))
    interaction = stats.ttest_rel(*(samples[:, 0] - samples[:, 1]))
    assert (effects["a"].f_ratio, effects["a"].p_value) == pytest.approx((main[0] ** 2, main[1]))
    assert effects["ab"].p_value == pytest.approx(interaction.pvalue)


def test_anova_agrees_with_least_squares_and_the_textbook_correction():
    levels, trials = 4, 9
    samples = np.random.default_rng(5).normal(size=(levels, trials)) * [[1], [2], [3], [4]]
    seeds, cells = np.tile(np.eye(trials), (levels, 1)), np.repeat(np.eye(levels), trials, axis=0)
    without, full = (
        np.sum((samples.ravel() - x @ np.linalg.lstsq(x, samples.ravel())[0]) ** 2)
        for x in (seeds, np.hstack([seeds, cells]))
    )
    ratio = (without - full) / 3 / (full / 24)
    centre = np.eye(levels) - 1 / levels
    roots = np.linalg.eigvalsh(centre @ np.cov(samples) @ centre)
    epsilon = roots.sum() ** 2 / (3 * np.sum(roots**2))
    effect = effects_of(samples, blocks=2)["a"]
    assert (effect.freedom, effect.error_freedom) == (3, 24)
    assert effect.f_ratio == pytest.approx(ratio)
    assert effect.p_value == pytest.approx(stats.f.sf(ratio, 3 * epsilon, 24 * epsilon))
    assert effect.share == pytest.approx((without - full) / (samples.var() * samples.size))


def test_anova_does_not_test_rounding():
    samples = np.broadcast_to(np.random.default_rng(6).random((3, 1, 20)), (3, 7, 20))
    assert effects_of(samples)["b"].p_value == effects_of(samples)["ab"].p_value == 1


class Idle(bp.Planner):
    def options(self, beliefs, intention):
        return []

    def plan(self, beliefs, goal):
        return []


class Lottery:
    """Every agent's score is the same lottery, with a part that they share."""

    def __init__(self):
        self.time = self.reward = 0

    def reset(self, seed):
        self.seed, self.done = seed, False

    def look(self):
        return self

    def wait(self, duration):
        self.done = True

    def planner(self):
        return Idle()


def test_picking_the_best_of_equal_agents_makes_few_false_findings():
    def ticket(number):
        def draw(world, intention):
            luck = np.random.default_rng([world.seed, number]).normal()
            world.reward = world.seed % 7 + luck
            return False

        return draw

    agents = {str(number): ticket(number) for number in range(6)}
    false = sum(
        (
            bp.evaluate(
                world=Lottery, agents=agents, trials=6, seed=seed, summary=True, jobs=1
            ).p_value
            < 0.05
        ).any()
        for seed in range(120)
    )
    assert false <= 9
