# From the project's root: docker build -f deploy/docker/Dockerfile -t wirewren .
FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv
COPY . /source
RUN UV_PROJECT_ENVIRONMENT=/opt/wirewren uv sync --project /source --locked --no-dev --no-editable

FROM python:3.11-slim-bookworm
# libpcap compiles capture filters.
RUN apt-get update && apt-get install -y --no-install-recommends libpcap0.8 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --user-group wirewren \
    && install -d -o wirewren -g wirewren /var/lib/wirewren /var/cache/wirewren /var/log/wirewren
COPY --from=build /opt/wirewren /opt/wirewren
ENV PATH=/opt/wirewren/bin:$PATH XDG_STATE_HOME=/var/lib NUMBA_CACHE_DIR=/var/cache/wirewren \
    OPENBLAS_NUM_THREADS=1
USER wirewren
# Compile most kernels now, so that containers start quickly.
RUN XDG_STATE_HOME=/tmp wirewren demo >/dev/null && rm -rf /tmp/wirewren
ENTRYPOINT ["wirewren"]
