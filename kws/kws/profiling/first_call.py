"""A program that does the least that a user's would, and prints a line once its first call of the graph is done.

It reads Detector's arguments as JSON from standard input, and imports nothing that such a program would not.
"""

import json
import sys
import time

CALLS_BEFORE_MEMORY = 200


def peak_bytes() -> int | None:
    if sys.platform == "linux":  # getrusage would start from the parent's peak
        with open("/proc/self/status", "rb") as status:  # noqa: PTH123
            return next(int(line.split()[1]) * 1024 for line in status if line.startswith(b"VmHWM"))
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return None


def main() -> None:
    start = time.perf_counter()
    from kws import Detector

    imported = time.perf_counter()
    detector = Detector(**json.load(sys.stdin))
    detector.process(bytes(2 * detector.samples_until_frame))
    times = {"import_seconds": imported - start, "load_seconds": time.perf_counter() - imported}
    print(json.dumps(times | {"cpu_seconds": time.process_time()}), flush=True)
    for _ in range(CALLS_BEFORE_MEMORY):
        detector.process(bytes(2 * detector.samples_until_frame))
    print(json.dumps({"peak_bytes": peak_bytes()}))


if __name__ == "__main__":
    main()
