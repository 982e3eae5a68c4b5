# Paths are relative to this folder. `make generate` puts the plugins on PATH.
version: v2
inputs:
  - directory: api/v1
plugins:
  - {local: protoc-gen-go, out: api/v1, opt: paths=source_relative}
  - {local: protoc-gen-connect-go, out: api/v1, opt: [paths=source_relative, package_suffix, simple]}
  - {local: protoc-gen-es, out: web/src/gen, opt: target=ts}
