import pytest

import simstudy as ss
from simstudy.engine.store import Store
from simstudy.study.shards import Shard

READS = """
def reads(sample, rng):
    return {"centre": sample.mean() + float(open("offset.txt").read())}
"""


def shards(project, numbers, count):
    for number in numbers:
        ss.run_shard(project.study, f"{number}/{count}", project.out, workers=1, progress=False)


def merged(project, **options):
    return ss.merge(project.study, project.out, workers=1, report=False, **options)


@pytest.mark.parametrize(("count", "of"), [(1, 4), (3, 7), (30, 4), (1000, 13)])
def test_shares_cover_each_replicate_once_and_evenly(count, of):
    shares = [
        [Shard(number, of).replicates(series, count) for series in range(of)] for number in range(1, of + 1)
    ]
    assert all(
        sorted(k for part in parts for k in part) == list(range(count)) for parts in zip(*shares, strict=True)
    )
    assert {sum(map(len, parts)) for parts in shares} == {count}


@pytest.mark.slow
def test_the_commands_give_the_files_of_a_single_run(project):
    project.add_method("noisy", "def noisy(sample, rng): return {'centre': 1 / int(rng.integers(5))}")
    for shard in ("2/2", "1/2"):
        assert project.command("run", "study.toml", "--shard", shard, "--workers", 1).returncode == 0
    done = project.command("merge", "study.toml", "--no-report", "--workers", 1)
    assert "Reused all 120 fits; nothing to compute" in done.stdout, done.stderr
    project.run()
    for name in ("performance.csv", "failures.csv", "study.json"):
        assert (project.folder / "outputs/study" / name).read_bytes() == (project.out / name).read_bytes()


def test_merging_names_the_shards_that_are_not_ready(project):
    with pytest.raises(ss.InputError, match="holds no shards"):
        merged(project)
    shards(project, [3], 6)
    with Store.writing(Shard(4, 6).folder(project.out)):
        project.write("out/shards/5-of-6/store.sqlite", "not a database" * 20)
    with pytest.raises(
        ss.InputError, match="missing: 1-2,6\n  unfinished: 4\n  damaged.*: 5\nRun 1-2,4-6 again"
    ):
        merged(project)
    project.edit("sample.mean()", "sample.max()", "plain.py")
    with pytest.raises(ss.InputError, match="of another study.*: 3"):
        merged(project)


@pytest.mark.slow
def test_shards_that_read_other_data_are_never_mixed(project):
    project.add_method("reads", READS)
    project.write("offset.txt", "1")
    project.run(replicates=5)
    shards(project, [1], 2)
    project.write("offset.txt", "2")
    shards(project, [2], 2)
    with pytest.raises(ss.InputError, match="from before offset.txt changed: 1\n"):
        merged(project)
    shards(project, [1], 2)
    found = merged(project).table()
    assert "nothing to compute" in project._capsys.readouterr().out
    assert found.equals(project.run(project.folder / "single").table())
    size = (project.out / "store.sqlite").stat().st_size
    assert merged(project).table().equals(found) and (project.out / "store.sqlite").stat().st_size == size


@pytest.mark.slow
def test_target_mcses_give_the_same_counts(project):
    project.edit("replicates = 30", "replicates = { max = 5000, mcse = { bias = 0.008 } }")
    shards(project, [1, 2], 2)
    found = merged(project).table()
    assert "pilot" not in project._capsys.readouterr().out
    assert found.equals(project.run(project.folder / "single").table())


@pytest.mark.parametrize("shard", ["0/3", "4/3", "3", "1/0", "/3", "1/10000000"])
def test_impossible_shards_are_refused(project, shard):
    with pytest.raises(ss.InputError, match="I from 1 to N"):
        ss.run_shard(project.study, shard, project.out)
