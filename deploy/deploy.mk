# Archives, images and their tests. The Makefile includes this, and docs/deploy.md describes it.
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
RELEASE_BUILD = go build -trimpath -ldflags '-w -X main.release=$(VERSION)'

ENGINE ?= docker
ARCH ?= $(shell go env GOARCH)
IMAGE ?= flotilla:dev
CQLSH_IMAGE ?= $(IMAGE)-cqlsh
IMAGE_BUILD = $(ENGINE) build --platform linux/$(ARCH)

.PHONY: dist image image-cqlsh image-context k8s-smoke test-dist test-deploy

dist:
	rm -rf dist
	for platform in $(PLATFORMS); do \
		folder=dist/flotilla-$(VERSION)-$$platform; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(RELEASE_BUILD) -o $$folder/flotilla ./cmd/flotilla && \
		deploy/archive.sh $$folder || exit; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS

image-context:
	GOOS=linux GOARCH=$(ARCH) $(RELEASE_BUILD) -o bin/image/flotilla ./cmd/flotilla

image: image-context
	$(IMAGE_BUILD) --file deploy/image/Dockerfile --tag $(IMAGE) bin/image

image-cqlsh: image-context
	$(IMAGE_BUILD) --file deploy/image/Dockerfile.cqlsh --tag $(CQLSH_IMAGE) \
		--build-arg CQLSH_VERSION=$(CQLSH_VERSION) $(if $(BASE),--build-arg BASE=$(BASE)) bin/image

k8s-smoke: build
	FLOTILLA=bin/flotilla deploy/kubernetes/smoke.sh $(IMAGE) $(CQLSH_IMAGE)

test-dist: dist $(CQLSH)
	go test -tags deploy -count 1 -v ./tests/deploy -run TestInstall $(ARGS)

# Needs root, micromamba, and Debian's buildah, iproute2, prometheus and systemd.
test-deploy: $(CQLSH) $(TOOLS)/kubernetes/bin/kubectl $(TOOLS)/python/wheels
	go mod download
	go test -tags deploy -count 1 -v -timeout 30m ./tests/deploy/rehearsal $(ARGS)

$(TOOLS)/kubernetes/bin/kubectl:
	micromamba create -q -y -p $(TOOLS)/kubernetes -c conda-forge kubernetes-server=1.34 kubernetes-client=1.34 etcd docker-compose

# The tests pull no image, so they make a base for the cqlsh image out of this.
$(TOOLS)/python/wheels:
	micromamba create -q -y -p $(@D) -c conda-forge python=$(shell cat .python-version) pip
	$(@D)/bin/python -m pip wheel --quiet --wheel-dir $@ cqlsh==$(CQLSH_VERSION)
