"""Large sweeps: the driver's memory and CPU, and the gain from a second worker."""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from studies import REFERENCE, SIMSTUDY, run

import simstudy as ss
from simstudy.core.fits import Fits
from simstudy.core.usercode.file_versions import Inputs
from simstudy.engine import supervisor
from simstudy.engine.clusters import WhereToRun
from simstudy.engine.job import Block, WorkOrder
from simstudy.engine.pool import Pool
from simstudy.engine.store import Store
from simstudy.engine.sweep import BLOCK_SECONDS, Sweep, prepare
from simstudy.study.pilot import blocks
from simstudy.study.plan import Plan

HEADLINE = REFERENCE.parents[1] / "scenarios/when_competing_risks_matter.toml"


class Usage(NamedTuple):
    seconds: float
    peak_mb: float


def sweep(scenarios: int, replicates: int) -> Usage:
    """The headline study at n = 200, with more levels of the competing risk."""
    levels = [round(0.05 + 0.5 * step / scenarios, 6) for step in range(scenarios // 2)]
    text = (
        HEADLINE.read_text("utf-8")
        .replace("[200, 1000]", "[200]")
        .replace("[0.0, 0.1, 0.2, 0.35, 0.5]", str(levels))
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(text, "utf-8")
        start, peak = time.perf_counter(), 0
        command = [SIMSTUDY, "run", "study.toml", "--replicates", str(replicates)]
        driver = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        while driver.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, driver.memory_info().rss)
            time.sleep(0.05)
        assert driver.returncode == 0
        return Usage(time.perf_counter() - start, peak / 2**20)


def driver_cpu_per_block(replicates: int) -> float:
    """From the start of the first block to the end of the last, with Dask's scheduler in the same process.

    The workers are stand-ins that answer at once with a full-sized block of the reference study, so that
    the driver works flat out, as it would with hundreds of real ones.
    """
    from distributed import Client, LocalCluster

    with tempfile.TemporaryDirectory() as out, Store.writing(Path(out)) as store:
        inputs = Inputs(store, REFERENCE.parent)
        plan = Plan(ss.load_study(REFERENCE).replace(replicates=replicates).compile(), inputs)
        [series] = plan.series.values()
        with Pool(WhereToRun(workers=1), plan.run_context(), lambda _: None) as pool:
            list(prepare([series], pool, store, inputs))
            for count in (1, replicates):
                [(_, block)] = blocks(pool, [(series, series.wanted, count)], BLOCK_SECONDS)
        settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "security": True}
        with (
            LocalCluster(n_workers=1, threads_per_worker=50, **settings) as cluster,
            Client(cluster, direct_to_workers=True) as client,
        ):
            client.run(_stand_in, block)
            sweep = Sweep(store, inputs, lambda _: False, retry=False)
            sweep.add(series)
            start = time.process_time()
            with Pool(WhereToRun(client=client), plan.run_context(), lambda _: None) as pool:
                list(sweep.run(pool))
            return (time.process_time() - start) * len(series.wanted) / store.last_row()


def _stand_in(block: Block) -> None:
    def answer(_: object, order: WorkOrder, __: object) -> Block:
        count = min(order.stop - order.start, block.stop)
        fits = {cell: Fits.blank(count) for cell in order.cells}
        for cell in fits:
            fits[cell].place(0, block.fits[cell])
        return Block(order.start, order.start + count, fits, {"": BLOCK_SECONDS * count / block.stop}, {})

    supervisor.supervise = answer


def main() -> None:
    print(
        "\n| Sweep at n = 200, with its report, on all cores | Time | Driver's peak memory |\n|---|---|---|"
    )
    for scenarios, replicates in ((1000, 1000), (100, 1000), (100, 10_000)):
        usage = sweep(scenarios, replicates)
        print(
            f"| {scenarios:,} scenarios × {replicates:,} replicates | {usage.seconds:.0f} s | "
            f"{usage.peak_mb:.0f} MB |"
        )
    one, two = (run(REFERENCE, 150_000, "--workers", workers) for workers in (1, 2))
    print(
        f"\n150,000 replicates, start-up included: {one:.1f} s on one worker, {two:.1f} s on two; "
        f"{one / two:.2f}×."
    )
    cpu = driver_cpu_per_block(5_000_000)
    print(
        f"The driver spends {1000 * cpu:.2f} ms of CPU on a block, enough for "
        f"{BLOCK_SECONDS / cpu:.0f} workers."
    )


if __name__ == "__main__":
    main()
