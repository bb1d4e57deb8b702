FROM python:3.14-slim AS build

RUN python -m venv /opt/venv
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY stream stream
RUN /opt/venv/bin/pip install --no-cache-dir -c constraints.txt '.[msk,registry]'


FROM python:3.14-slim

# Numba caches compiled code beside its source by default, where this user cannot write.
ENV PATH=/opt/venv/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/signal-stream \
    PYTHONUNBUFFERED=1
RUN useradd --uid 10001 --user-group --create-home stream \
    && install -d -o stream -g stream "$NUMBA_CACHE_DIR" /var/lib/signal-stream
COPY --from=build /opt/venv /opt/venv

# A number, so that an orchestrator can check that it is not root.
USER 10001:10001
WORKDIR /home/stream
# To be reached from outside, pass --host 0.0.0.0 and set STREAM_TOKEN.
EXPOSE 8080
CMD ["signal-stream", "run"]
