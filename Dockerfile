# docker build -t coronode .                               for the CPU
# docker build -t coronode --build-arg COMPUTE=cuda .      for an NVIDIA GPU; run it with --gpus all
FROM python:3.11-slim-bookworm

# PyPI's torch brings its own CUDA libraries, several GB of them. PyTorch's index has a build without.
ARG COMPUTE=cpu
ARG CPU_TORCH_INDEX=https://download.pytorch.org/whl/cpu

ENV PATH=/opt/coronode/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /usr/src/coronode
COPY constraints.txt ./
RUN python -m venv /opt/coronode
RUN case "$COMPUTE" in \
      cpu) pip install -c constraints.txt --no-deps --index-url "$CPU_TORCH_INDEX" torch ;; \
      cuda) pip install -c constraints.txt torch ;; \
      *) echo "COMPUTE is cpu or cuda" >&2; exit 1 ;; \
    esac
COPY pyproject.toml setup.cfg README.md LICENSE ./
COPY coronode coronode
RUN pip install -c constraints.txt .

RUN useradd --system --uid 10001 --create-home coronode && install -d -o coronode -m 700 /var/lib/coronode
USER 10001
WORKDIR /var/lib/coronode
VOLUME /var/lib/coronode
ENV CORONODE_DATA_DIR=/var/lib/coronode
EXPOSE 11112 8112
HEALTHCHECK --start-period=60s --timeout=20s CMD ["coronode", "check", "--running"]
ENTRYPOINT ["coronode"]
CMD ["serve"]
