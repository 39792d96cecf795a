import csv
from concurrent.futures import ThreadPoolExecutor

import npuc
from npuc.targets.machine import PRESETS


def test_any_executor_gives_what_compile_gives_in_order(network):
    told = []
    with ThreadPoolExecutor(1) as executor:
        tiny, roomy = npuc.sweep(
            network, [16, "64K"], executor=executor, progress=lambda *counts: told.append(counts)
        )
        assert executor.submit(int).result() == 0, "the caller's executor stays open"
    assert told == [(1, 2), (2, 2)]
    assert tiny.stats is None and "the least that would do" in tiny.error
    assert roomy == ("edge", 65536, npuc.compile(npuc.load(network), sram="64K").stats, None)


def test_every_point_leaves_out_the_rules_of_an_iterator(network):
    with ThreadPoolExecutor(1) as executor:
        disable = iter(["operator-fusion"])
        first, second = npuc.sweep(network, ["1M", "1M"], executor=executor, disable=disable)
    assert first == second
    assert first.stats.kernels > npuc.compile(npuc.load(network), sram="1M").stats.kernels


def test_the_command_writes_csv_whose_names_are_not_formulas(cli, network, tmp_path):
    target = tmp_path / "my target.toml"
    target.write_text(PRESETS["edge"].read_text().replace('"edge"', '"=1+1"'))
    flags = "--sram", "64K, 256KiB", "--target", f"edge,{target}", "--csv", tmp_path / "s.csv"
    status, out, _ = cli("npuc", "sweep", network, *flags)
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    assert [(row["target"], row["sram"]) for row in rows] == [
        (name, size) for name in ("edge", "'=1+1") for size in ("65536", "262144")
    ]
    assert int(rows[0]["cycles"]) > int(rows[1]["cycles"])
    assert status == 0 and f"{int(rows[0]['cycles']):,}" in out.splitlines()[3]


def test_the_command_fails_if_nothing_fits(cli, network):
    assert cli("npuc", "sweep", network, "--sram", "16").status == 1
