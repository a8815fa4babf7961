"""Everything that listening needs: audio in, pronunciation, the stepped graph and events out."""

import os

# Unless this is set when it is imported, onnxruntime stores an ID for the device and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
