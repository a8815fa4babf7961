"""After the wake word, collect the command until the speaker pauses, without blocking asyncio."""

import asyncio
import contextlib

import numpy as np

import kws

QUIET_LEVEL = 0.01
PAUSE_SECONDS = 1.0
LONGEST_SECONDS = 10.0


async def record_command(listener: kws.Listener, detection: kws.Detection) -> np.ndarray:
    command = np.zeros(0, np.float32)
    pause = round(PAUSE_SECONDS * listener.sample_rate)
    # A detection fires just after the phrase, when the command may have begun.
    async for block in listener.follow_async(detection, before=0.6):
        command = np.concatenate([command, block])
        has_paused = len(command) > pause and command[-pause:].std() < QUIET_LEVEL
        if has_paused or len(command) > LONGEST_SECONDS * listener.sample_rate:
            break
    return command


async def main() -> None:
    async with kws.listen("hey computer") as listener:
        async for detection in listener:
            command = await record_command(listener, detection)
            print(f"Got {len(command) / listener.sample_rate:.1f} s of audio for a speech recogniser.")


with contextlib.suppress(KeyboardInterrupt):
    asyncio.run(main())
