"""coordinator.py CELLFLOW-MPI: the CPU time of rank 0's main thread, which every parcel and record passes through."""
import os
import pathlib
import subprocess
import sys
import tempfile
import threading
from typing import IO

FLOW = "inputs: {qty: int, price: double}\nnodes: {total: {expr: qty * price}}"
RECORD = b'{"id":123456,"qty":12,"price":45.25,"tag":"green"}\n'
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader".split()


def exchange(records: IO[bytes], results: IO[bytes], count: int) -> None:
    writer = threading.Thread(target=records.write, args=[RECORD * count])
    writer.start()
    if any(results.readline() != b'{"total":543.0}\n' for _ in range(count)):
        sys.exit("wrong answer")
    writer.join()


def measure(program: str, folder: pathlib.Path) -> None:
    (folder / "flow.yaml").write_text(FLOW)
    for name in ["in", "out"]:
        os.mkfifo(folder / name)
    command = [program, "run", "flow.yaml", "--quiet", "--threads", "1", "--input", "in", "--output", "out"]
    first = ["sh", "-c", 'echo $$ > pid; exec "$@"', "sh", *command]
    with subprocess.Popen([*MPIRUN, "-np", "1", *first, ":", "-np", "1", *command], cwd=folder), open(folder / "in", "wb", buffering=0) as records:
        records.write(RECORD)
        with open(folder / "out", "rb") as results:
            results.readline()
            times = pathlib.Path(f"/proc/{(folder / 'pid').read_text().strip()}/schedstat")
            for unit, rounds, count in [("parcel of one record", 2000, 1), ("record in large parcels", 1, 1_000_000)]:
                start = int(times.read_text().split()[0])
                for _ in range(rounds):
                    exchange(records, results, count)
                print(f"coordinator: {(int(times.read_text().split()[0]) - start) / rounds / count / 1000:.2f} us for each {unit}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(os.path.abspath(sys.argv[1]), pathlib.Path(scratch))
