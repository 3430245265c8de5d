"""Times every public call and every command, on simulated input. It needs Linux.

The section `memory` writes 10 GB of files, and so runs only when it is named. The others write
3 GB. Figures with slashes between them are for each size of input in turn.
"""

import argparse
import tempfile
from pathlib import Path

from bench.common import parse_names, print_table
from bench.scale import calls, commands, fleet, folders, measure

TITLES = {
    "folders": "Diagnosing a folder of WAV files, each 10 s at 25.6 kHz",
    "explain": "The cost of --explain",
    "cluster": "Local cores against a local Dask cluster",
    "fleet": "A model of a whole fleet",
    "commands": "Each command on 14, 140 and 1,400 WAV files",
    "recordings": "Each call, by the number of recordings",
    "cases": "Each call, by the number of cases in the model",
    "shapes": "By the number of channels, conditions, machines and speeds",
    "awkward_inputs": "Odd lengths, mixed rates, dead channels and long recordings",
    "other_calls": "The rating engine, the network, the readers and the simulator",
    "memory": "Memory on 10 GB of files, and on one file of an hour",
}


def run_section(name: str, folder: Path, files: int, points: list[int]) -> None:
    print(f"## {TITLES[name]} (`{name}`)\n", flush=True)
    tables = {  # the rows are generators, so only the chosen table is measured
        "folders": (folders.HEADER, folders.folders(folder, files)),
        "explain": (folders.EXPLAIN_HEADER, folders.explain(folder, files)),
        "cluster": (commands.WORK_HEADER, commands.cluster(folder, files)),
        "fleet": (["Work", *(f"{n:,} points" for n in points)], fleet.fleet(folder, points)),
        "commands": (commands.HEADER, commands.commands(folder)),
        "recordings": (measure.HEADER, calls.recordings(folder)),
        "cases": (measure.HEADER, calls.cases(folder)),
        "shapes": (measure.HEADER, calls.shapes(folder)),
        "awkward_inputs": (measure.HEADER, calls.awkward_inputs(folder)),
        "other_calls": (measure.HEADER, calls.other_calls(folder)),
        "memory": (commands.WORK_HEADER, commands.memory(folder)),
    }
    print_table(*tables[name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the inputs here, for later runs")
    parser.add_argument("--files", type=int, default=1000, help="for folders, explain and cluster")
    parser.add_argument("--points", type=int, nargs="+", default=fleet.SIZES, help="for fleet")
    options = parse_names(parser, "section", TITLES, [name for name in TITLES if name != "memory"])
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for name in options.names:
            run_section(name, folder, options.files, options.points)


if __name__ == "__main__":
    main()
