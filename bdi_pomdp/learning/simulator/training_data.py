"""The experience as decisions to learn from, and a policy as a table over them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bdi_pomdp.agents.cycle import should_look_of
from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.learning.estimation import tables, trees
from bdi_pomdp.learning.estimation.decisions import Decisions, Tree
from bdi_pomdp.learning.estimation.trees import Edges
from bdi_pomdp.learning.simulator.experience import ASK_THE_RULE, Batch, Contender, Experience
from bdi_pomdp.policies.base import BASELINE, MOVES
from bdi_pomdp.policies.table import Table
from bdi_pomdp.trials.strategies import strategy_for

# A fit takes the latest decisions. Those made without exploring teach less, so it takes fewer.
MAX_EXPLORED, _MAX_OTHERS = 600_000, 40_000
# With this many exploring decisions, the others are not worth their time.
_PLENTY = 80_000


@dataclass
class TrainingData:
    world: AnyWorld
    own_features: Sequence[str]
    edges: Edges
    experience: Experience
    most_explored: int = MAX_EXPLORED

    def around(self, rule: str, most: int = MAX_EXPLORED) -> tuple[Decisions, Tree]:
        """The decisions that bear on improving a rule, and the rule as a tree over them."""
        batches, tree = self.experience.batches, self.tree_of(rule)
        names, alike = self._names(rule), {rule}
        if tree == ASK_THE_RULE:
            names.append(BASELINE)
        elif self.always_looks(rule):
            # Where a rule skips looks, the same features mean something else.
            alike = set(filter(self.always_looks, {batch.contender.rule for batch in batches}))
        joined = self._joined((each for each in batches if each.contender.rule in alike), names)
        # The exploring decisions come last.
        explored = int(np.count_nonzero(joined.chances % 1))
        return joined.take(slice(-min(most, max(explored, _PLENTY)), None)), tree

    def tree_of(self, rule: str) -> Tree:
        """The rule in terms of the features, if they have told its every answer so far."""
        names = self._names(rule)
        own = self._joined(self._with_rule(rule), [*names, BASELINE])
        answers, tree = own.features[BASELINE].values, general_tree(rule)
        if tree is None or not np.array_equal(own.answers(tree), answers):
            tree = trees.imitation(own, answers, names)
        return ASK_THE_RULE if tree is None else tree

    def plain_tree(self, rule: str) -> Tree | None:
        """The rule as a tree, if a table can do all that it does by the features alone."""
        tree = self.tree_of(rule) if self.always_looks(rule) else ASK_THE_RULE
        return None if tree == ASK_THE_RULE else tree

    def table(self, contender: Contender) -> tuple[Table, Decisions]:
        """The contender as a table, and the states that it met, or failing that its rule did."""
        batches = self.experience.batches
        tree = self.tree_of(contender.rule) if contender.is_rule else contender.tree
        inputs = {*self._names(contender.rule), *trees.tested(tree)}
        names = [name for name in batches[0].decisions.features if name in inputs]
        own = [batch for batch in batches if batch.contender == contender]
        # The others' decisions may hold more of a category's values.
        labelled = [each._replace(decisions=each.decisions.take(slice(0))) for each in batches]
        met = self._joined([*(own or self._with_rule(contender.rule)), *labelled], names)
        return tables.to_table(tree, met, self.edges), met

    def always_looks(self, rule: str) -> bool:
        return should_look_of(strategy_for(rule, self.world)) is None

    def _names(self, rule: str) -> list[str]:
        """Callers must count `moves` only if their rule did so, or they asked for it."""
        wants_moves = MOVES in (*self.own_features, *self.edges) or rule.startswith("every:")
        names = self.experience.batches[0].decisions.features
        return [name for name in names if name != BASELINE and (name != MOVES or wants_moves)]

    def _with_rule(self, rule: str) -> list[Batch]:
        return [batch for batch in self.experience.batches if batch.contender.rule == rule]

    def _joined(self, batches: Iterable[Batch], names: Sequence[str]) -> Decisions:
        batches, parts = sorted(batches, key=lambda batch: batch.order), []
        for explores, most in ((False, _MAX_OTHERS), (True, self.most_explored)):
            if group := [batch.decisions for batch in batches if batch.explores == explores]:
                parts.append(Decisions.join(group).with_ends_inferred().take(slice(-most, None)))
        joined = Decisions.join(parts)
        return replace(joined, features={name: joined.features[name] for name in names})


def general_tree(rule: str) -> Tree | None:
    """`bold`, `cautious` or `every:K` as a tree."""
    name, _, moves = rule.partition(":")
    if name == "every":
        return trees.planning({"feature": MOVES, "below": float(moves), "then": 0, "else": 1})
    return {"bold": trees.planning(0), "cautious": 1}.get(name)
