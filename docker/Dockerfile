# From the repository's root:  docker build -f docker/Dockerfile -t mvrl .
# PyTorch's default wheels carry the CUDA libraries, so the image runs on NVIDIA GPUs (--gpus all) and without one.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}

ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
RUN python3 -m venv /opt/venv

# The address of one of PyTorch's own wheel indexes: its CPU index saves several gigabytes, and the others give a build
# for an older CUDA driver.
ARG TORCH_INDEX=""

# The dependencies get a layer of their own, which a change to the code leaves cached.
WORKDIR /opt/mvrl
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
        > requirements.txt \
    && if [ -n "$TORCH_INDEX" ]; then pip install -c constraints.txt --no-deps --index-url "$TORCH_INDEX" torch; fi \
    && pip install -c constraints.txt -r requirements.txt

COPY . .
RUN pip install -c constraints.txt --no-deps . \
    && useradd --uid 1000 --no-create-home mvrl \
    && install -d -o mvrl -g mvrl /data /workspace /workspace/results

# HOME and USER give caches a place under any --user, which is how mounted folders stay writable.
ENV HOME=/tmp USER=mvrl MVRL_DATA=/data
USER 1000
WORKDIR /workspace
ENTRYPOINT ["python", "-m"]
CMD ["mvrl.run", "-m", "sweeps=quickstart"]
