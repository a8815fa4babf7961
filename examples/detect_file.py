"""Find a phrase in a recording: python examples/detect_file.py examples/hey-computer.wav"""

import sys

import kws

if len(sys.argv) != 2:
    sys.exit(__doc__)

detector = kws.Detector("hey computer")
samples = kws.read_audio(sys.argv[1], detector.sample_rate)
for detection in detector.process(samples) + detector.flush():
    print(detection)
