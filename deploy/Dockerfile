# From the top of the repository: docker build -f deploy/Dockerfile -t adxflow .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked && strip target/release/adxflow && mkdir /data

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build /src/target/release/adxflow /usr/local/bin/
COPY --from=build --chown=10001:10001 /data /var/lib/adxflow
USER 10001:10001
ENV ADXFLOW_DATA_DIR=/var/lib/adxflow
VOLUME /var/lib/adxflow
ENTRYPOINT ["adxflow"]
CMD ["run", "--config", "/etc/adxflow/adxflow.yml"]
