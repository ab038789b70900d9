"""Records a released format: `python -m tests.upgrade.record COMMIT tests/upgrade/format_N`.

It runs that folder's `story.py` as a test of the released commit, which writes the folder's data.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

if __name__ == "__main__":
    commit, folder = sys.argv[1], Path(sys.argv[2]).resolve()
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", commit])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(release, filter="data")
        shutil.copy(folder / "story.py", Path(release, "tests", "test_story.py"))
        pytest = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            "--show-capture=no",
            "tests/test_story.py",
        ]
        sys.exit(subprocess.call(pytest, cwd=release, env=os.environ | {"RECORD_TO": str(folder)}))
