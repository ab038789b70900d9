FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/paykeel \
    && /opt/paykeel/bin/pip install --no-cache-dir --constraint constraints.txt ".[rabbitmq,redis]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin paykeel
COPY --from=build /opt/paykeel /opt/paykeel
ENV PATH=/opt/paykeel/bin:$PATH PYTHONUNBUFFERED=1
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["paykeel"]
CMD ["serve", "--bind", "0.0.0.0:8000"]
