"""A private PulseAudio server with a virtual microphone: what is played into it is recorded from it."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support.speech import to_int16
from support.tools import require_programs

CHANNEL_MAPS = {
    1: "mono",
    2: "front-left,front-right",
    6: "front-left,front-right,rear-left,rear-right,front-center,lfe",
}


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


class VirtualMicrophone:
    """Use it as a context manager, and give `env` to the programs that should hear it."""

    def __init__(self, sample_rate=48000, channels=1):
        require_programs("pulseaudio", "paplay")
        self.sample_rate, self.channels = sample_rate, channels
        # pytest's own folders can be too long for a socket's name.
        self.home = Path(tempfile.mkdtemp(prefix="kws-pulse-"))
        self.socket = self.home / "pulse.sock"
        (self.home / ".asoundrc").write_text("pcm.!default { type pulse }\nctl.!default { type pulse }\n")
        self.settings = {
            "HOME": str(self.home),
            "XDG_CONFIG_HOME": str(self.home / ".config"),
            "XDG_RUNTIME_DIR": str(self.home),
            "PULSE_SERVER": f"unix:{self.socket}",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.home}/no-bus",
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self.home}/no-bus",
        }
        self.env = os.environ | self.settings
        self.server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.home)

    def make_default(self, monkeypatch):
        """Let this process hear it."""
        for name, value in self.settings.items():
            monkeypatch.setenv(name, value)

    def define(self, alsa_configuration):
        with (self.home / ".asoundrc").open("a") as file:
            file.write(alsa_configuration + "\n")

    def start(self):
        sink = f"rate={self.sample_rate} channels={self.channels} channel_map={CHANNEL_MAPS[self.channels]}"
        command = ["pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--disable-shm", "--use-pid-file=no"]
        command += ["-L", f"module-null-sink sink_name=mic {sink} norewinds=1"]
        command += ["-L", f"module-native-protocol-unix socket={self.socket} auth-anonymous=1"]
        self.server = subprocess.Popen(command, env=self.env, stderr=subprocess.DEVNULL)
        wait_until(lambda: self.pactl("set-default-source", "mic.monitor").returncode == 0)

    def kill(self):
        self.server.kill()
        self.server.wait()
        self.socket.unlink(missing_ok=True)

    def freeze(self):
        self.server.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.server.send_signal(signal.SIGCONT)

    def pactl(self, *arguments):
        return subprocess.run(["pactl", *arguments], env=self.env, capture_output=True, text=True, timeout=60)

    def plug_in(self, name, channels=1):
        """Add another microphone, whose source is NAME.monitor, and return what unplugs it."""
        layout = [f"channels={channels}", f"channel_map={CHANNEL_MAPS[channels]}"]
        module = self.pactl("load-module", "module-null-sink", f"sink_name={name}", *layout, "norewinds=1").stdout
        return lambda: self.pactl("unload-module", module.strip())

    def recorders(self):
        return len(self.pactl("list", "short", "source-outputs").stdout.splitlines())

    def play(self, samples, sample_rate=16000, into="mic"):
        """Play float `samples`, (n,) or (n, channels), and return when they have ended."""
        channels = 1 if samples.ndim == 1 else samples.shape[1]
        command = ["paplay", "-d", into, "--raw", "--format=s16le", f"--rate={sample_rate}", "--latency-msec=300"]
        command += [f"--channels={channels}", f"--channel-map={CHANNEL_MAPS[channels]}"]
        subprocess.run(command, input=to_int16(samples).tobytes(), env=self.env, check=True, timeout=120)
