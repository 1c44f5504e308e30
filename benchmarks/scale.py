"""How the cost follows the shape of the input: more tenants, more files, more history."""

from pathlib import Path

from benchmarks.harness import KDS_ETL, measure, middle, new_workspace, run_chosen, run_product
from benchmarks.workload import MILLION, ONE_DAY, change_lines, write_changes

REPEATS = 3


def tenants(scratch: Path) -> None:
    names = [f"t{n}" for n in range(40)]
    write_changes(scratch / "one", MILLION)
    for name in names:
        write_changes(scratch / "forty", MILLION // len(names), database=name)
    one = run_product(new_workspace(scratch), scratch / "one")
    forty = run_product(new_workspace(scratch, names), scratch / "forty")
    print(f"A million changes over 40 tenants  {forty}  {forty.seconds / one.seconds:.1f} times one tenant's")


def files(scratch: Path) -> None:
    lines = change_lines(20_000, "acme")
    for folder in "one", "many":
        (scratch / folder).mkdir()
    (scratch / "one/all").write_text("\n".join(lines))
    for n, line in enumerate(lines):
        (scratch / f"many/{n:05}").write_text(line)
    one, many = (
        middle([run_product(new_workspace(scratch), scratch / folder) for _ in range(REPEATS)])
        for folder in ("one", "many")
    )
    print(f"20,000 files of one message  {many}  {many.seconds / one.seconds:.1f} times one file of them")


def trace(scratch: Path) -> None:
    runs = []
    for count in 16_000, MILLION:
        write_changes(changes := scratch / str(count), count)
        run_product(root := new_workspace(scratch), changes)
        runs.append(middle([measure([KDS_ETL, "trace", "43", "--tenant", "acme"], root) for _ in range(REPEATS)]))
    few, many = runs
    ratios = f"{many.seconds / few.seconds:.1f} times the time and {many.peak_mb / few.peak_mb:.1f} times the memory"
    print(f"trace on a million changes  {many}  {ratios} of 16,000")


def history(scratch: Path) -> None:
    write_changes(scratch / "million", MILLION, pace=ONE_DAY)
    million, large = run_product(new_workspace(scratch), scratch / "million"), new_workspace(scratch)
    write_changes(large / "data/queue", 10 * MILLION, pace=ONE_DAY)
    ten = measure([KDS_ETL, "run", "kds_cdc"], large)
    print(f"Ten million on one service date  {ten}  {ten.seconds / million.seconds:.1f} times one million")
    # It has had a run, as the large one has, so only the history differs.
    write_changes(scratch / "first", 7, pace=ONE_DAY)
    run_product(small := new_workspace(scratch), scratch / "first")
    on_top, alone = [], []
    for n in range(REPEATS):
        write_changes(few := scratch / f"few{n}", 1000, first=10 * MILLION + 1000 * n, pace=ONE_DAY)
        on_top.append(run_product(large, few))
        alone.append(run_product(small, few))
    print(f"1,000 more  {middle(on_top)}  {middle(on_top).seconds / middle(alone).seconds:.2f} times 1,000 on none")


if __name__ == "__main__":
    run_chosen(tenants, files, trace, history)
