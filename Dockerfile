# One image for coordinator, worker and fleet, with the nats-server that the tests use.

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags '-s -w' -o /out/ ./cmd/... github.com/nats-io/nats-server/v2

# The tool shell needs a shell and the usual programs. Add those of your own tools to this stage.
FROM debian:trixie-slim
RUN groupadd --gid 10001 fleet && useradd --uid 10001 --gid fleet --no-create-home --home-dir /data fleet \
    && install -d -o fleet -g fleet -m 700 /data
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/local/bin/
USER 10001:10001
WORKDIR /data
CMD ["fleet", "--help"]
