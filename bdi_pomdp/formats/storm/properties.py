"""Put a property of Storm's in the terms of `solve`, or say why it cannot be.

stormpy does not expose a formula's bounds, so they are read from the text that it prints.
"""

import math
import re
from dataclasses import dataclass, field

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.formats.storm.library import StormObject, stormpy
from bdi_pomdp.models.question import Question

# Stands for a reward structure that pays 1 for every step.
STEPS = "[steps]"

_SOLVED = (
    "the formulas solved are P [F], P [U] with at most one bound, R or T [F], and R [C], [C<=k], "
    "[Cdiscount=x] or [LRA]"
)
_COMPARISONS = {"LESS": "<", "LEQ": "<=", "GREATER": ">", "GEQ": ">="}
_UNTIL = re.compile(
    r'\)? U(?:steps|time|(?P<rew>rew)(?:\[(?P<parts>[^]]*)\])?(?:\{"(?P<name>.*)"\})?)?'
    r"(?P<bound>[<>\[(].*?) \(?"
)
_NESTED = re.compile(r"\b(P|R|T|LRA)(\{[^}]*\})?(min|max)?[<>=][^\[\]]*\[|(?<![\w\"])[FGXU] ")


@dataclass
class Property:
    """`goal` and `stay` are Storm's formulas of states; a path may pass only those of `stay`.

    `reward` names the reward structure: "" for the only one, or `STEPS`. `parts` says which of
    its rewards count, if not all. `bound` is on its total, as (least, most), and `strict` says
    for each end whether it is left out.
    """

    question: Question
    query: dict[str, object] = field(default_factory=dict)
    goal: StormObject = None
    stay: StormObject = None
    reward: str | None = None
    parts: str | None = None
    bound: tuple[float, float] | None = None
    strict: tuple[bool, bool] = (False, False)
    discount: float = 1.0


def translate(given: StormObject, has_choices: bool) -> Property:
    """From a property or a formula."""
    logic = stormpy().logic
    is_named = isinstance(given, logic.Property)
    formula = given.get_raw_formula() if is_named else given
    name = given.get_name() if is_named and not given.get_name().isdigit() else ""
    refusal = InputError(f"cannot solve the property {name or formula}", remedies=[_SOLVED])
    if not isinstance(formula, logic.OperatorFormula):
        raise refusal
    result = Property(_question(name, formula, str(given) if is_named else ""))
    path = formula.subformula
    if isinstance(formula, logic.ProbabilityOperatorFormula):
        result.query["objective"] = "probability"
        understood = _read_path(result, path)
    elif isinstance(formula, logic.RewardOperatorFormula):
        result.reward = formula.reward_name if formula.has_reward_model_name() else ""
        understood = _read_reward(result, path)
    elif isinstance(formula, logic.TimeOperatorFormula):
        result.reward = STEPS
        understood = isinstance(path, logic.EventuallyFormula) and _read_reward(result, path)
    else:
        understood = False
    states = (str(each) for each in (result.goal, result.stay) if each is not None)
    if not understood or any(_NESTED.search(re.sub(r'"[^"]*"', '""', text)) for text in states):
        raise refusal

    if formula.has_optimality_type:
        minimize = formula.optimality_type.name.lower().startswith("min")
    elif formula.has_bound or not has_choices:
        # A bound must hold under every policy, so the worst one decides.
        minimize = not (result.question.comparison or ">").startswith("<")
    else:
        raise InputError(
            f"{formula} depends on the policy; write min or max before =?, as in Pmax=? [...]"
        )
    # A gain of 0 is not found exactly, and so could have no relative bound.
    result.query |= {"minimize": minimize, "relative": result.query.get("objective") != "average"}
    return result


def _question(name: str, formula: StormObject, described: str) -> Question:
    over_starts = None
    if found := re.search(r"Obtain (.*?) the '(.*?)'-states with values", described):
        words, states = found.groups()
        over_starts = "min" if "the min" in words else "max" if "the max" in words else None
        known = over_starts or re.search("values|average|all|forall", words)
        if states != '"init"' or not known:
            raise InputError(
                f"cannot solve the property {name or formula}: its filter is not over the initial "
                "states' values; leave it out, and read each state's value from the solution"
            )
    if not formula.has_bound:
        return Question(name, str(formula), over_starts=over_starts)
    comparison = _COMPARISONS[formula.comparison_type.name]
    worst = over_starts or ("max" if comparison.startswith("<") else "min")
    threshold = formula.threshold_expr.evaluate_as_double()
    return Question(name, str(formula), comparison, threshold, worst)


def _read_path(result: Property, path: StormObject) -> bool:
    logic = stormpy().logic
    if isinstance(path, logic.EventuallyFormula):
        result.goal = path.subformula
        return True
    if not isinstance(path, logic.UntilFormula | logic.BoundedUntilFormula):
        return False
    if path.is_bounded_until_formula and path.is_multi_dimensional:
        return False
    result.stay, result.goal = path.left_subformula, path.right_subformula
    if not path.is_bounded_until_formula:
        return True
    text, left = str(path), str(result.stay)
    found = _UNTIL.fullmatch(text[text.index(left) + len(left) : text.rindex(str(result.goal))])
    if not found:
        return False
    result.reward, result.parts = (found["name"] or "") if found["rew"] else STEPS, found["parts"]
    if one_sided := re.fullmatch(r"([<>])(=?)(.*)", bound := found["bound"]):
        value, strict = _value(one_sided[3]), not one_sided[2]
        result.bound = (0.0, value) if one_sided[1] == "<" else (value, math.inf)
        result.strict = (False, strict) if one_sided[1] == "<" else (strict, False)
    else:
        least, most = bound[1:-1].split(", ", 1)
        result.bound = _value(least), _value(most)
        result.strict = bound[0] == "(", bound[-1] == ")"
    if result.reward == STEPS and result.bound[0] == 0 and not result.strict[0]:
        steps = math.ceil(result.bound[1]) - 1 if result.strict[1] else result.bound[1] // 1
        if 1 <= steps < math.inf:
            result.query["horizon"], result.reward, result.bound = int(steps), None, None
    return True


def _read_reward(result: Property, path: StormObject) -> bool:
    text = str(path)
    if isinstance(path, stormpy().logic.EventuallyFormula):
        result.goal = path.subformula
        parts = re.match(r"F \[([^]]*)\]", text)
        result.parts = parts[1] if parts else None
        return True
    if found := re.fullmatch(r"LRA(?:\[([^]]*)\])?", text):
        result.query["objective"], result.parts = "average", found[1]
        return True
    found = re.fullmatch(r"C(?:\[([^]]*)\])?(?:(?:steps|time)?<(=?)(.+?))?(?:discount=(.+))?", text)
    if not found:
        return False
    result.parts, inclusive, steps, discount = found.groups()
    result.discount = _value(discount) if discount else 1.0
    if steps:
        result.query["horizon"] = int(_value(steps)) - (not inclusive)
    else:
        result.query["objective"] = "discounted" if result.discount < 1 else "total"
    return True


def _value(text: str) -> float:
    """A constant expression, such as (2 * 5)."""
    expressions = stormpy().expressions
    manager = expressions.ExpressionManager()
    parser = expressions.ExpressionParser(manager)
    parser.set_identifier_mapping({})
    return float(parser.parse_from_string(text).evaluate_as_double())
