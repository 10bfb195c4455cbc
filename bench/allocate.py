"""With PYTHONMALLOC=malloc, this makes four million allocations, and does little else."""


def make_rows(count: int) -> list[dict[str, object]]:
    return [{"id": i, "name": str(i), "tags": [i, i + 1.0]} for i in range(1000, count + 1000)]


kept = []
for _ in range(40):
    rows = make_rows(12500)
    kept.append(rows[::50])
