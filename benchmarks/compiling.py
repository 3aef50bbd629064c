"""Time to use every compiled part, with an empty kernel cache and then again."""

import os
import subprocess
import sys
import tempfile
import time

PROGRAM = """
import sys, numpy as np, afterword as aw
aw.NgramModel.train(["a b"]).save(sys.argv[1])
lm = aw.NgramModel.load(sys.argv[1])
lm.score("a")
decoder = aw.CTCDecoder(["", " ", "a", "b"], lm=lm, phrases=["ab"])
decoder.decode(np.eye(4))
decoder.lattice(np.eye(4)).confusion_network()
decoder.lattice(np.eye(4)).oracle("a")
aw.score(["a"] * 100, ["b"] * 100, costs="sclite")
aw.score(["a"] * 100, ["b"] * 100)
aw.score("a", "b", costs="sclite")
aw.score(["a", "b"], ["b", "a"], metric="orcwer")
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in ("First run", "Second run"):
            start = time.perf_counter()
            command = [sys.executable, "-c", PROGRAM, f"{folder}/lm.arpa"]
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": folder}, check=True)
            print(f"{name}: {time.perf_counter() - start:.1f} s")
