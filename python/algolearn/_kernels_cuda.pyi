BUILD: str

def find_obstacle(device: int, /) -> str: ...
def kde_float32(
    tables: int,
    counts: int,
    queries: int,
    log_sums: int,
    gradients: int,
    batch: int,
    capacity: int,
    query_count: int,
    width: int,
    splits: int,
    device: int,
    stream: int,
    /,
) -> None: ...
def loss_float32(
    z: int,
    labels: int,
    losses: int,
    gradients: int,
    rows: int,
    width: int,
    margin: float,
    eps: float,
    splits: int,
    device: int,
    stream: int,
    /,
) -> None: ...

kde_float64 = kde_float32
loss_float64 = loss_float32
