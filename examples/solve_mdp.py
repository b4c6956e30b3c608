"""When should a wearing machine be replaced? Build an MDP, solve it, and check the answer."""

import bdi_pomdp as bp


def successors(wear):
    actions = {"replace": [(1.0, 0, 20.0)]}
    if wear < 5:
        actions["run"] = [(0.7, wear, 2.0 * wear), (0.3, wear + 1, 2.0 * wear)]
    return actions


model = bp.MDP.from_function(successors, starts=[0], discount=0.95, costs=True)
solution = bp.solve(model)
for wear in model.state_names:
    print(f"wear {wear}: {solution.action(wear):8} expected cost {solution.value(wear):.2f}")
print(f"proven to within {solution.error_bound:.1e}; {bp.check_solution(model, solution)}")
print(f"long-run cost a step: {bp.solve(model, objective='average').value(0):.3f}")
