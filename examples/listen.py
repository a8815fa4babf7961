"""Print each phrase that the default microphone hears."""

import kws

for detection in kws.listen(["hey computer", "lights on", "lights off"]):
    print(f"Heard {detection.keyword!r} after {detection.time:.1f} s")
