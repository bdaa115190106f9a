version: 2
project_name: leakhunt

before:
  hooks:
    - go run ./cmd/leakhunt man build/man
    - sh -c 'gzip -9nf build/man/*.1'
    - mkdir -p build/completions
    - sh -c 'for shell in bash zsh fish powershell; do go run ./cmd/leakhunt completion $shell > build/completions/leakhunt.$shell || exit; done'
    - mv build/completions/leakhunt.powershell build/completions/leakhunt.ps1

builds:
  - main: ./cmd/leakhunt
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - docs/*
      - deploy/*
      - src: build/completions/*
        dst: completions
      - src: build/man/*
        dst: man

checksum:
  name_template: checksums.txt

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The leakhunt authors <leakhunt@example.invalid>
    description: Finds memory leaks, their kind, and the field that holds the memory
    license: Apache-2.0
    section: devel
    contents:
      - src: build/man/*.1.gz
        dst: /usr/share/man/man1/
      - src: build/completions/leakhunt.bash
        dst: /usr/share/bash-completion/completions/leakhunt
      - src: build/completions/leakhunt.fish
        dst: /usr/share/fish/vendor_completions.d/leakhunt.fish
      - src: build/completions/leakhunt.zsh
        dst: /usr/share/zsh/vendor-completions/_leakhunt
        packager: deb
      - src: build/completions/leakhunt.zsh
        dst: /usr/share/zsh/site-functions/_leakhunt
        packager: rpm
      - src: deploy/leakhunt@.service
        dst: /usr/lib/systemd/system/leakhunt@.service
      - src: LICENSE
        dst: /usr/share/doc/leakhunt/copyright

# The image needs Docker, so it is built only if LEAKHUNT_IMAGE names its repository.
dockers:
  - goarch: amd64
    use: buildx
    build_flag_templates: [--platform=linux/amd64]
    image_templates: ['{{ if isEnvSet "LEAKHUNT_IMAGE" }}{{ .Env.LEAKHUNT_IMAGE }}:{{ .Version }}-amd64{{ end }}']
  - goarch: arm64
    use: buildx
    build_flag_templates: [--platform=linux/arm64]
    image_templates: ['{{ if isEnvSet "LEAKHUNT_IMAGE" }}{{ .Env.LEAKHUNT_IMAGE }}:{{ .Version }}-arm64{{ end }}']

docker_manifests:
  - name_template: '{{ if isEnvSet "LEAKHUNT_IMAGE" }}{{ .Env.LEAKHUNT_IMAGE }}:{{ .Version }}{{ end }}'
    image_templates:
      - "{{ .Env.LEAKHUNT_IMAGE }}:{{ .Version }}-amd64"
      - "{{ .Env.LEAKHUNT_IMAGE }}:{{ .Version }}-arm64"

# Named here so that a clone without a remote can be checked and built.
release:
  github:
    owner: leakhunt
    name: leakhunt
