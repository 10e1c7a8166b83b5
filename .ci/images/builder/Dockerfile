# Stands in for golang. It holds the modules, since builds here have no network, and their compiled packages.
FROM scratch
COPY root /
RUN chmod 1777 /tmp
ENV PATH=/usr/local/go/bin:/bin GOPATH=/go GOCACHE=/go/cache GOPROXY=off GOTOOLCHAIN=local
