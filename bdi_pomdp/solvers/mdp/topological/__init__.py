"""Reachability and expected totals, solved one strongly connected component at a time.

Every number here is nonnegative, and is carried as a proven interval, so small chances keep their
digits. All but `driver` is compiled, and its indexing is unchecked.

    strong_components   the order: a component comes after all that it can reach
    in_place            single states, and the easiest cycles
    blocks              one component's equations, with the values outside it as constants
    qualitative         what the graph alone decides: values of 0, 1 and infinity; end components
    optimistic          sweeps, then a guess at each bound that further sweeps verify
    policy_iteration    where sweeps are slow, with `state_elimination` to evaluate each policy
    components          all of the above, for each component in turn
    driver              threads, limits and progress
"""
