"""What passes through the capture process's stdin and stdout.

Its argument is a request in JSON, which it answers with one line of JSON. In a recording it then answers each WANTED
with a HEADER and all the interleaved int16 samples that wait. Waking costs more than working, so neither side runs
between those. It exits when the audio stops.
"""

import struct

WANTED = struct.Struct("=d")  # the fewest seconds of audio worth an answer
HEADER = struct.Struct("=dQQ")  # seconds dropped just before this audio, overruns since the start, bytes that follow

OPEN_SECONDS = 10.0
STALL_SECONDS = 3.0
MOST_WANTED_SECONDS = 1.0
