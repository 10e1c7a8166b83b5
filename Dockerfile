ARG BUILDER=golang:1.26

FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -pgo=cmd/processor/release.pgo -ldflags "-s -w -X main.version=${VERSION}" -o /processor ./cmd/processor
RUN mkdir -m 700 /spill

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /processor /usr/local/bin/
# A new Docker volume takes its owner from here.
COPY --from=build --chown=65532:65532 /spill /var/lib/tidemark
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
# Writable even under a read-only root. It is memory, so state spills only if a volume takes its place.
ENV TMPDIR=/dev/shm
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["processor", "health"]
ENTRYPOINT ["processor"]
CMD ["run", "/etc/tidemark/job.yaml", "--listen", "0.0.0.0:8080"]
