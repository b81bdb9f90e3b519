// Package rehearsal runs the images, the Compose file, the systemd unit and the Kubernetes manifests in a sandbox.
// It needs root and the build tag deploy: `make test-deploy` runs it.
package rehearsal
