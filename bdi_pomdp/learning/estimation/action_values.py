"""Action values by fitted Q(λ) on a linear basis, with their uncertainty.

Q(s, a) = B(s) + (a − ½)·A(s), where A is the advantage of deliberating. Both are sums of terms (see
`basis`). Terms are added while they explain the errors, and each one's prior variance is set by
MacKay's evidence rule, so a feature that carries nothing has no say.

The horizon is many episodes long, so the values are those of the total reward of episodes that
finish, and of the reward per unit of time of those that a limit cuts.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, gmres

from bdi_pomdp.agents.learned import CUT, FINISHED
from bdi_pomdp.learning.estimation.basis import Basis, Signal, Term
from bdi_pomdp.learning.estimation.decisions import GOES_ON, Decisions, Floats, Rows
from bdi_pomdp.learning.estimation.trees import Splitter

# λ of the fit, and of the longer returns that check it where the features hide something.
DECAY, LONG_DECAY = 0.6, 0.9
_EPISODES_AHEAD, _MAX_DECISIONS_AHEAD = 20, 2_000
_PASSES, _TERMS_A_PASS, _ADVANTAGE_TERMS_A_PASS, _MAX_COEFFICIENTS = 3, 4, 3, 600
_DRAWS = 24
# What follows a cut is unknown. Taking it for a typical state, at this weight, keeps a reward that
# comes only at the end in sight.
_CUT_WEIGHT = 0.1
# No row's variance is taken for less than this share of the mean.
_LEAST_VARIANCE = 0.03
# A combination of a term's knots is left out unless it bears on the data as much as this many rows.
_LEAST_BEARING = 0.2
# The correction needs this many times the evidence that a term of the fit does.
_THRIFT = 2


class _Returns:
    """λ-returns along some decisions."""

    def __init__(self, decisions: Decisions, pace: float, discount: float) -> None:
        self._choices, self._signs = decisions.choices, decisions.choices - 0.5
        # A choice that takes no time must not be an endless loop.
        discounts = discount ** np.maximum(decisions.durations / pace, 0.01)
        self._discounts = np.where(decisions.ends == FINISHED, 0, discounts)
        self._links = (discounts * (decisions.ends == GOES_ON))[:-1]
        self._cut = np.flatnonzero(decisions.ends == CUT)

    def residuals(self, values: Floats, policy: Floats, decay: float, rewards: Floats) -> Floats:
        """The return less Q(s, a): the sum of λᵏ times the one-step errors that follow.

        The fit's returns stop where the agent departs from the policy, which keeps it stable.
        Longer ones go on, since each error already allows for the choice made.
        """
        level, advantage = values
        kept = level + (policy - 0.5) * advantage
        following = np.roll(kept, -1)
        following[self._cut] = kept.mean()
        errors = rewards + self._discounts * following - level - self._signs * advantage
        errors[self._cut] *= _CUT_WEIGHT
        if not decay:
            return errors
        bands = np.ones((2, len(errors)), order="F")
        bands[0, 1:] = -decay * self._links
        if decay <= DECAY:
            bands[0] *= np.where(self._choices, policy, 1 - policy)
        return linalg.lapack.dtbtrs(bands, errors, diag="U")[0]


class _Posterior(NamedTuple):
    """Of a linear model's coefficients. Their covariance is rootᵀ·root."""

    root: Floats
    priors: Floats
    """Each group's prior variance."""

    @classmethod
    def fit(
        cls,
        gram: Floats,
        moments: Floats,
        priors: Floats,
        groups: Rows,
        rounds: int,
        free: int = 0,
        thrift: float = 1,
    ) -> "_Posterior":
        """The priors but the first `free` are updated so many times, by MacKay's rule (1992).

        A `thrift` above 1 draws them toward zero.
        """
        # Terms overlap, so without noise only rounding would tell them apart.
        diagonal, floor = gram.diagonal() * (1 + 1e-9), 1e-3 / gram.diagonal().max(initial=1e-300)
        while True:
            precision = np.array(gram, order="F")
            np.fill_diagonal(precision, diagonal + 1 / priors[groups])
            lower = linalg.cholesky(precision, lower=True, overwrite_a=True, check_finite=False)
            posterior = cls(linalg.lapack.dtrtri(lower, lower=1, overwrite_c=1)[0], priors)
            if (rounds := rounds - 1) < 0:
                return posterior
            variances = np.einsum("ij,ij->j", posterior.root, posterior.root)
            determined = np.bincount(groups, 1 - variances / priors[groups], len(priors))
            squares = np.bincount(groups, posterior.mean(moments) ** 2, len(priors))
            evident = np.maximum(squares / thrift / np.maximum(determined, 1e-9), floor)
            priors = np.append(priors[:free], evident[free:])

    def mean(self, moments: Floats) -> Floats:
        return self.root @ moments @ self.root

    def draws(self, count: int, dice: np.random.Generator) -> Floats:
        """[coefficient][draw] of the mean's error."""
        return self.root.T @ dice.standard_normal((len(self.root), count))


class ActionValues:
    """The values of a policy, given as each row's chance to deliberate, and then of others."""

    def __init__(self, decisions: Decisions, policy: Floats) -> None:
        self._decisions, self._basis, self._policy = decisions, Basis(decisions), policy
        self._clock = decisions.durations.mean() or 1.0, 1 - 1 / horizon(decisions)
        self._returns = _Returns(decisions, *self._clock)
        self._signs, self._luck = decisions.choices - 0.5, decisions.choices - decisions.chances
        self._weights = np.ones(len(decisions))
        self.terms: list[Term] = []
        # A term's value is design·factor·coefficients, in B and in A.
        self._design = sparse.csr_array((len(decisions), 0))
        self._factor: Floats = np.empty((0, 0))
        self._coefficients: Floats = np.empty((2, 0))
        self._priors: Floats = np.empty((2, 0))
        self._term_of = np.empty(0, np.intp)
        self._grams: Floats = np.empty((2, 0, 0))
        self._lucky: tuple[Floats, Floats] | None = None
        self._add([()])
        self._add(self._new_terms())
        self._weigh_rows()
        self._add(self._new_terms())
        for _ in range(_PASSES - 2 + (len(decisions) > 100_000)):
            if terms := self._new_terms():
                self._add(terms)
        self._reweigh(1)
        self.evaluate(policy)

    def evaluate(self, policy: Floats) -> None:
        """Take on the values of another policy: solve for the fixed point of the regression."""
        self._policy, shape = policy, self._coefficients.shape

        def change(flat: Floats, rewards: Floats) -> Floats:
            """What one more regression on the returns would add to the coefficients."""
            level, advantage = values = self._values(flat.reshape(shape), self._design)
            residuals = self._returns.residuals(values, policy, DECAY, rewards)
            targets = level + self._signs * advantage + residuals
            return self._posterior.mean(self._moments(targets)) - flat

        start, nothing = self._coefficients.ravel(), np.zeros(len(policy))
        system = LinearOperator((len(start),) * 2, lambda flat: -change(flat, nothing), dtype=float)
        right = change(start, self._decisions.rewards)
        step = gmres(system, right, rtol=0.02, restart=15, maxiter=1)[0]
        self._coefficients = (start + step).reshape(shape)

    def advantages(self, draws: int = _DRAWS) -> tuple[Floats, Floats]:
        """Each row's advantage of deliberating, and [row][draw], draws of its error.

        Where the features hide something, such as that a plan is stale, the fit forgets a choice's
        effect after a few steps. So longer returns are regressed on the part of each choice that
        was left to chance (Robinson 1988), and correct the advantage as far as the evidence goes.
        """
        dice, mean = np.random.default_rng(0), self._coefficients[1]
        errors = self._posterior.draws(draws, dice)[len(mean) :]
        if self._luck.any():
            correction, posterior = self._correction()
            mean, errors = mean + correction, errors + posterior.draws(draws, dice)
        return self._design @ (self._factor @ mean), self._design @ (self._factor @ errors)

    def predict(self, decisions: Decisions) -> Floats:
        """[row][choice]: the values at other decisions, whose categories have the same labels."""
        level, advantage = self._values_at(decisions)
        return np.column_stack([level - advantage / 2, level + advantage / 2])

    def residuals(self, decisions: Decisions, policy: Floats, decay: float = LONG_DECAY) -> Floats:
        """For other decisions, the λ-return under the policy less the value of the choice made."""
        returns = _Returns(decisions, *self._clock)
        return returns.residuals(self._values_at(decisions), policy, decay, decisions.rewards)

    def _correction(self) -> tuple[Floats, _Posterior]:
        weights, residuals = self._weights * self._luck**2, self._residuals(LONG_DECAY)
        noise = max(weights @ residuals**2 / (self._luck @ self._luck), self._noise)
        moments = (self._weights * self._luck * residuals / noise) @ self._design @ self._factor
        rounds = 1 if self._lucky else 3
        gram, priors = self._lucky or (
            self._factor.T @ _gram(self._design, self._design, weights) @ self._factor,
            np.maximum(self._priors[1], 0.01 * self._noise),
        )
        posterior = _Posterior.fit(
            gram / noise, moments, priors, self._term_of, rounds, thrift=_THRIFT
        )
        self._lucky = self._lucky or (gram, posterior.priors)
        return posterior.mean(moments), posterior

    def _new_terms(self) -> list[Term]:
        if len(self._term_of) > _MAX_COEFFICIENTS:
            return []
        choices, scale = self._decisions.choices, np.sqrt(self._weights)
        errors = scale * self._residuals(0)
        signals = [Signal.of(errors, scale * side) for side in (choices, ~choices)]
        found = self._basis.select(self.terms, signals, _TERMS_A_PASS)
        # What changes the advantage has places of its own, since it is small beside the rest.
        # Gains lie in noisy states as much as in calm ones, so both get a look.
        signals = [
            Signal.of(each * residuals, each * self._luck)
            for residuals in map(self._residuals, (DECAY, LONG_DECAY))
            for each in ([scale, np.ones(len(scale))] if np.ptp(scale) else [scale])
        ]
        more = self._basis.select(self.terms, signals, _ADVANTAGE_TERMS_A_PASS)
        return list(dict.fromkeys([*found, *more]))

    def _add(self, terms: list[Term]) -> None:
        choices, known = self._decisions.choices, len(self._grams[0])
        spread = self._residuals(DECAY).var() or 1.0
        designs = [self._basis.design(term, self._decisions) for term in terms]
        first_knot = self._design.shape[1] if known else 0
        for term, design in zip(terms, designs, strict=True):
            factor = self._basis.factor(term)
            bearings, axes = np.linalg.eigh(factor.T @ (design.T @ design) @ factor)
            factor = factor @ axes[:, bearings > _LEAST_BEARING]
            self._factor = linalg.block_diag(self._factor, factor)
            self._term_of = np.append(self._term_of, np.full(factor.shape[1], len(self.terms)))
            self.terms.append(term)
        self._design = sparse.hstack([self._design, *designs], format="csr")
        size = len(self._term_of)
        self._grams = _padded(self._grams, (2, size, size))
        self._coefficients = _padded(self._coefficients, (2, size))
        self._priors = _padded(self._priors, (2, len(self.terms)), spread)
        new, factor = self._design[:, first_knot:], self._factor[first_knot:, known:]
        for gram, side in zip(self._grams, (~choices, choices), strict=True):
            gram[:, known:] = (
                self._factor.T @ _gram(self._design, new, side * self._weights) @ factor
            )
            gram[known:] = gram[:, known:].T
        self._reweigh(2)
        self.evaluate(self._policy)

    def _weigh_rows(self) -> None:
        """Let rows count less where returns are noisy, or they would drown those of calm states."""
        sizes = np.abs(self._residuals(DECAY))
        tree = Splitter(self._decisions, {}).regress(
            sizes, np.ones(len(sizes)), 12, 20 * sizes.var()
        )
        variances = self._decisions.answers(tree) ** 2
        if variances.any():
            self._weights = 1 / (variances / variances.mean() + _LEAST_VARIANCE)
            self._grams = np.empty((2, 0, 0))

    def _reweigh(self, rounds: int) -> None:
        """Set the noise and each term's prior variance from the present returns."""
        level, advantage = self._values(self._coefficients, self._design)
        residuals = self._residuals(DECAY)
        targets = level + self._signs * advantage + residuals
        least = 1e-8 * np.mean(self._decisions.rewards**2) or 1.0
        self._noise = max(np.mean(self._weights * (residuals - residuals.mean()) ** 2), least)
        acting, deliberating = self._grams / self._noise
        total, half = deliberating + acting, (deliberating - acting) / 2
        gram = np.block([[total, half], [half, total / 4]])
        groups = np.append(self._term_of, self._term_of + len(self.terms))
        # The common level is large, and free.
        self._priors[0, 0] = 1e12 * self._noise
        moments, priors = self._moments(targets), self._priors.ravel()
        self._posterior = _Posterior.fit(gram, moments, priors, groups, rounds, free=1)
        self._priors = self._posterior.priors.reshape(2, -1)

    def _residuals(self, decay: float) -> Floats:
        values = self._values(self._coefficients, self._design)
        return self._returns.residuals(values, self._policy, decay, self._decisions.rewards)

    def _values(self, coefficients: Floats, design: sparse.csr_array) -> Floats:
        return np.array([design @ each for each in coefficients @ self._factor.T])

    def _values_at(self, decisions: Decisions) -> Floats:
        if decisions is self._decisions:
            return self._values(self._coefficients, self._design)
        designs = [self._basis.design(term, decisions) for term in self.terms]
        return self._values(self._coefficients, sparse.hstack(designs, format="csr"))

    def _moments(self, targets: Floats) -> Floats:
        targets = targets * self._weights / self._noise
        sums = np.array([each @ self._design for each in (targets, targets * self._signs)])
        return (sums @ self._factor).ravel()


def _gram(left: sparse.csr_array, right: sparse.csr_array, weights: Floats) -> Floats:
    rows = np.flatnonzero(weights)
    return (left[rows].T @ (sparse.diags_array(weights[rows]) @ right[rows])).toarray()


def _padded(array: Floats, shape: tuple[int, ...], value: float = 0) -> Floats:
    widths = [(0, wanted - length) for wanted, length in zip(shape, array.shape, strict=True)]
    return np.pad(array, widths, constant_values=value)


def horizon(decisions: Decisions) -> float:
    """How many decisions the values look ahead."""
    cut, finished = (int(np.count_nonzero(decisions.ends == end)) for end in (CUT, FINISHED))
    ahead = _EPISODES_AHEAD * len(decisions) / max(cut + finished, 1)
    if cut and finished:
        # Finishing forgoes only what would have come before the limit.
        ahead = min(ahead, len(decisions) / cut)
    return max(ahead if finished else min(ahead, _MAX_DECISIONS_AHEAD), 2)
