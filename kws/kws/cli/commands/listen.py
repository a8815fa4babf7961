"""`kws listen`"""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kws.cli.actions import REAP_SECONDS, Action
from kws.cli.options import channel_option, detector_options, keyword_arguments, load_detector, warn
from kws.cli.output.lines import format_detection
from kws.cli.output.meter import REDRAW_SECONDS, Meter
from kws.cli.stopping import Stop, check_reader, stoppable

if TYPE_CHECKING:
    from kws.cli.clips import ClipFolder
    from kws.listening.listener import Listener


@click.command()
@keyword_arguments
@detector_options
@click.option("-d", "--device", metavar="NAME|NUMBER", help="A microphone from `kws devices`, or part of its name.")
@channel_option
@click.option("--playback", metavar="DEVICE", help="Cancel the echo of this monitor or loop-back source.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each detection.")
@click.option("--once", is_flag=True, help="Exit after the first detection.")
@click.option("--exec", "shell_command", metavar="COMMAND", help="Run this on each detection, with $KWS_KEYWORD set.")
@click.option(
    "--save-clips",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the audio around each detection in this folder.",
)
@click.option(
    "--clips-limit",
    type=click.FloatRange(min=0, min_open=True),
    default=100,
    show_default=True,
    metavar="MB",
    help="Stop saving clips while the folder holds this much.",
)
def command(
    device: str | None,
    channel: int | None,
    playback: str | None,
    as_json: bool,
    once: bool,
    shell_command: str | None,
    save_clips: Path | None,
    clips_limit: float,
    **detector_settings: Any,
) -> None:
    """Listen to a microphone and report each keyword that is spoken.

    \b
    kws listen "hey computer" "lights off"
    """
    is_on_terminal = all(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
    meter = Meter(is_shown=is_on_terminal and os.environ.get("TERM") != "dumb")

    def notify(message: str) -> None:
        meter.clear()
        with suppress(OSError):  # a notice that nobody can read is no reason to stop listening or saving
            warn(message)

    with stoppable() as stop:
        from kws.checking.guesses import guess_notices
        from kws.cli.clips import ClipFolder
        from kws.listening.listener import listen

        detector, settings = load_detector(**detector_settings)
        for notice in guess_notices(settings["keywords"], settings["language"]):
            notify(notice)
        action = Action(shell_command, notify, as_json, hears_itself=playback is None) if shell_command else None
        clips = ClipFolder(save_clips, clips_limit * 1e6, notify) if save_clips else None
        listener = listen(detector, device=device, channel=channel, playback=playback, on_notice=notify)
        try:
            names = ", ".join(f'"{keyword}"' for keyword in detector.keywords)
            notify(f"Listening for {names} on {listener.microphone.name}. Press Ctrl-C to stop.")
            _report(listener, meter, action, clips, stop, as_json, once)
        finally:
            with stop.put_off():
                listener.close()
                if clips:
                    clips.save_ready(listener)
                meter.clear()
        if action:
            action.wait()
    # `kws listen --once && next` must not go on when nothing was heard.
    sys.exit(stop.status if once else 0)


def _report(
    listener: "Listener",
    meter: Meter,
    action: Action | None,
    clips: "ClipFolder | None",
    stop: Stop,
    as_json: bool,
    once: bool,
) -> None:
    is_done, longest_wait = False, REDRAW_SECONDS if meter.is_shown else math.inf
    while not is_done or (clips and clips.is_waiting):
        is_running = action and action.is_running
        detections = listener.poll(whole_frame=True, longest_wait=REAP_SECONDS if is_running else longest_wait)
        if action:
            action.reap(listener.time)
        if once:
            detections, is_done = [] if is_done else detections[:1], is_done or bool(detections)
        if clips:
            clips.add(detections)  # before printing, which can block or fail
        for detection in detections:
            meter.clear()
            click.echo(format_detection(detection, as_json))
            if action:
                action.start(detection)
        if clips and clips.is_waiting:
            with stop.put_off():
                clips.save_ready(listener)
        meter.update(listener)
        if not is_done:
            check_reader()
