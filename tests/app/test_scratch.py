import os
import time
from pathlib import Path

from upmt_hf.app.scratch import Scratch


def aged(scratch, seconds, size=1):
    path = Path(scratch.write("take.wav", bytes(size)))
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def test_old_files_go_and_so_do_the_oldest_beyond_the_size_limit():
    with Scratch(lifetime=1000, max_bytes=250_000) as scratch:
        paths = [aged(scratch, 2000), *(aged(scratch, age, 100_000) for age in (300, 200, 100))]
        scratch.sweep()
        assert [path.exists() for path in paths] == [False, False, True, True]
    assert not scratch.folder.exists()


def test_files_and_their_folders_expire_by_themselves():
    with Scratch(lifetime=0.05) as scratch:
        scratch.write("take.wav", b"sound")
        for _ in range(500):
            if not any(scratch.folder.iterdir()):
                break
            time.sleep(0.02)
        assert not any(scratch.folder.iterdir())
