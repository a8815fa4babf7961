"""A process that owns the sound device, and our end of it.

PortAudio can hang or abort when a device vanishes, sees new devices only when it restarts, which would end the
application's other streams, and lets ALSA write on stderr. A process contains all that, and goes on recording
while the application is busy.
"""
