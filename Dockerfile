# Any image with Python 3.11 or later and its venv module
ARG BASE=python:3.12-slim
FROM ${BASE}

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY solvers /source/solvers
COPY service /source/service
RUN python3 -m venv /opt/markova \
    && /opt/markova/bin/pip install --quiet --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --create-home markova \
    && install --directory --owner markova --mode 700 /data

USER markova
ENV PATH=/opt/markova/bin:$PATH MARKOVA_HOST=0.0.0.0 MARKOVA_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
CMD ["markova", "serve"]
