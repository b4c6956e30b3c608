def grid_of(policy):
    return None


class Monitor: ...
