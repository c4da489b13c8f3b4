# Any Debian image with Python 3.11 or later and its venv module
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY solvers /source/solvers
COPY service /source/service
COPY openapi/examples /source/openapi/examples
RUN python3 -m venv /opt/markova \
    && /opt/markova/bin/pip install --quiet --no-cache-dir --constraint /source/constraints.txt /source \
    && NUMBA_CACHE_DIR=/opt/markova/kernels /opt/markova/bin/markova compile \
    && /opt/markova/bin/pip uninstall --quiet --yes pip \
    && chmod -R a+rX /opt/markova/kernels

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home --home-dir /data markova \
    && install --directory --owner markova --group root --mode 770 /data
COPY --from=build /opt/markova /opt/markova

# Nothing is written outside /data, so the root may be read-only.
ENV PATH=/opt/markova/bin:$PATH MARKOVA_HOST=0.0.0.0 MARKOVA_DATA_DIR=/data MARKOVA_BUILT_KERNELS=/opt/markova/kernels
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", "import http.client, json, os; \
port = os.environ.get('MARKOVA_PORT', ''); \
api = http.client.HTTPConnection('127.0.0.1', int(port) if port.isdecimal() else 8000); \
api.request('GET', '/healthz'); assert json.load(api.getresponse())['status'] == 'ok'"]
CMD ["markova", "serve"]
