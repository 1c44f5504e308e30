"""What a killed process left in the lake's scratch folder goes at the next command, and nothing else does."""

import os
import subprocess
import sys
import time

from kds_etl.lake.folder import FolderLake

KILLED = """
import os, pathlib, sys
from kds_etl.lake.folder import FolderLake

with FolderLake(pathlib.Path(sys.argv[1])).scratch() as folder:
    (folder / "messages").write_text("A guest's name")
    os._exit(9)
"""


def test_the_folder_of_a_dead_process_goes_and_those_in_use_or_of_another_machine_stay(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=False)
    (elsewhere := tmp_path / ".scratch/elsewhere+1").mkdir()
    with FolderLake(tmp_path).scratch() as in_use:
        folders = list(in_use.parent.iterdir())
        for folder in folders:
            os.utime(folder, (time.time() - 60,) * 2)
        FolderLake(tmp_path)
        assert (len(folders), set(in_use.parent.iterdir())) == (3, {in_use, elsewhere})
