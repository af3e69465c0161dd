FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.stamp=$VERSION" -o /out/controlplane ./cmd/controlplane && mkdir /out/data

# A proxy, with "--target envoy".
FROM envoyproxy/envoy:v1.40.2 AS envoy
COPY --from=build /out/controlplane /usr/local/bin/controlplane
USER 65532:65532
ENTRYPOINT ["controlplane", "envoy"]
CMD []

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/controlplane /usr/local/bin/controlplane
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV PATH=/usr/local/bin
ENTRYPOINT ["controlplane"]
CMD ["serve"]
