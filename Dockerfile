# The Home Assistant add-on (see config.yaml), and an image for any other `kws` command.
# onnxruntime needs glibc, which Home Assistant's Alpine base image lacks.
FROM python:3.13-slim-trixie

WORKDIR /usr/src/kws
COPY pyproject.toml README.md LICENSE ./
COPY runtime runtime
COPY models models
COPY export export
COPY kws kws
# This is the source copied above, which has no version to pin.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[server]"

WORKDIR /
EXPOSE 10400
# Every interface here is the container's own: the port stays closed until it is published.
CMD ["python", "-m", "kws.integrations.home_assistant", \
     "--options", "/data/options.json", "--supervisor", "supervisor", "--uri", "tcp://0.0.0.0:10400"]
