# Builds for the target's own architecture: docker buildx build --platform linux/amd64,linux/arm64 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN make rootfs DEST=/rootfs

FROM scratch
COPY --from=build /rootfs/ /
USER 65532
ENTRYPOINT ["/op-injector"]
