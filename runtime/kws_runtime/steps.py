"""The one unit of time. Scores, the trigger and event times are all counted in steps."""

SAMPLE_RATE = 16000
STEP_LENGTH = 640  # samples
STEP_SECONDS = STEP_LENGTH / SAMPLE_RATE
