"""`kws devices`"""

import json

import click


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each device.")
def command(as_json: bool) -> None:
    """List the microphones that `kws listen --device` can use."""
    from kws_runtime.audio.capture.devices import NO_MICROPHONE, SERVER_CLAIM
    from kws_runtime.audio.capture.process import list_devices
    from kws_runtime.errors import MicrophoneError

    devices = list_devices()
    if not devices:
        raise MicrophoneError(NO_MICROPHONE)
    if as_json:
        click.echo("\n".join(map(json.dumps, devices)))
        return
    click.echo("Number  Channels   Rate  Name")
    for device in devices:
        channels = "any" if device["channels"] >= SERVER_CLAIM else device["channels"]
        name = f"{device['name']} [{device['system']}]" + (" (the default)" if device["is_default"] else "")
        click.echo(f"{device['number']:6}  {channels:>8}  {device['sample_rate']:5}  {name}")
