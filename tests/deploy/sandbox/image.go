package sandbox

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"flotilla/tests/harness"
)

// Image is an unpacked image, with what its Dockerfile set.
type Image struct {
	Root                 string
	User, WorkingDir     string
	Env, Entrypoint, Cmd []string
}

// Buildah returns a command line that runs buildah on a store in folder, in ways that need no engine.
func Buildah(folder string) []string {
	return []string{
		"env", "BUILDAH_ISOLATION=chroot",
		"buildah", "--storage-driver", "vfs", "--root", filepath.Join(folder, "images"), "--runroot", filepath.Join(folder, "run"),
	}
}

// Unpack returns an image from the store in folder.
func Unpack(t testing.TB, folder, name string) *Image {
	t.Helper()
	buildah := func(arguments ...string) string {
		command := append(Buildah(folder), arguments...)
		return strings.TrimSpace(Output(t, exec.Command(command[0], command[1:]...)))
	}
	var inspected struct{ OCIv1 struct{ Config Image } }
	harness.Check(t, json.Unmarshal([]byte(buildah("inspect", "--type", "image", name)), &inspected))
	image := &inspected.OCIv1.Config
	image.Root = buildah("mount", buildah("from", "--pull-never", name))
	return image
}
