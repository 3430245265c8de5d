"""Time every public call and every command: `python -m bench.scale [SECTION ...]`.

It needs Linux. The section `memory` writes 10 GB of simulated files, and the others 3 GB.
"""

import argparse
import tempfile
from pathlib import Path

from bench.common import print_table
from bench.scale import calls, commands, fleet, measure

SECTIONS = {
    section.__name__: (section, header)
    for header, sections in (
        (commands.FOLDERS_HEADER, (commands.folders,)),
        (commands.WORK_HEADER, (commands.cluster, commands.memory)),
        (fleet.HEADER, (fleet.fleet,)),
        (commands.COMMANDS_HEADER, (commands.commands,)),
        (measure.HEADER, (calls.recordings, calls.cases, calls.fleets, calls.oddities)),
        (measure.HEADER, (calls.parts,)),
    )
    for section in sections
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--folder", type=Path, help="keep the inputs here, for later runs")
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"no section is called {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for name in options.sections or SECTIONS:
            section, header = SECTIONS[name]
            print(f"\n{name}\n")
            print_table(header, section(folder))


if __name__ == "__main__":
    main()
