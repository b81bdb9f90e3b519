//go:build deploy

package rehearsal

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"flotilla/tests/deploy/sandbox"
	"flotilla/tests/harness"
)

const (
	smallImage, cqlshImage, otherImage = "flotilla:dev", "flotilla:dev-cqlsh", "flotilla:other"
	dataFolder                         = "/var/lib/flotilla"
)

var otherRevision = flag.String("other", "HEAD~1", "the revision to update to and from")

var images = map[string]*sandbox.Image{}

// image builds an image with the Makefile, once.
func image(t *testing.T, name string) *sandbox.Image {
	t.Helper()
	if images[name] != nil {
		return images[name]
	}
	engine := "ENGINE=" + strings.Join(sandbox.Buildah(store), " ")
	switch name {
	case smallImage:
		run(t, "make", "image", engine)
	case cqlshImage:
		buildPythonImage(t, "python-base")
		run(t, "make", "image-cqlsh", engine, "BASE=python-base")
	case otherImage:
		source := t.TempDir()
		run(t, "sh", "-ec", `git archive "$0" | tar -x -C "$1"`, *otherRevision, source)
		run(t, "make", "-C", source, "image", engine, "IMAGE="+name, "VERSION=other")
	}
	images[name] = sandbox.Unpack(t, store, name)
	return images[name]
}

// buildPythonImage makes a stand-in for the official one, whose pip needs no network.
func buildPythonImage(t *testing.T, name string) {
	run(t, append([]string{"sh", "-ec", `
		container=$("$@" from scratch)
		root=$("$@" mount "$container")
		mkdir -p "$root/usr/local" "$root/bin"
		mkdir -m 1777 "$root/tmp"
		cp -a .tools/python/bin .tools/python/lib .tools/python/wheels "$root/usr/local"
		programs=$(for program in sh ln install seq grep; do which $program; done)
		cp $programs "$root/bin"
		libraries=$(ldd $programs .tools/python/bin/python | grep -oE '\s/(usr/)?lib\S+' | sort -u)
		libc=$(dirname $(echo "$libraries" | grep /libc.so))
		cp --parents $libraries $libc/librt.so.1 "$root"
		"$@" config --env PATH=/usr/local/bin:/bin --env PIP_NO_INDEX=1 --env PIP_FIND_LINKS=/usr/local/wheels "$container"
		"$@" commit --rm "$container" "$0"`, name}, sandbox.Buildah(store)...)...)
}

// runAlone runs an image as `docker run` does with no arguments.
func runAlone(t *testing.T, image *sandbox.Image) (*sandbox.Container, *sandbox.Process) {
	c := &sandbox.Container{Image: image, Hostnames: []string{"0a1b2c3d4e5f"}, Mounts: []sandbox.Mount{newVolume(t, image, dataFolder)}, MemoryBytes: 256 << 20}
	process := start(t, c)
	awaitReady(t, c)
	return c, process
}

func awaitReady(t *testing.T, c *sandbox.Container) {
	t.Helper()
	harness.Eventually(t, func() error {
		if !slices.Contains(strings.Split(c.Log(), "\n"), "ready") {
			return errors.New(c.Hostnames[0] + " is not ready")
		}
		return nil
	})
}

const writeAndRead = `CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
	CREATE TABLE k.t (id int PRIMARY KEY, word text);
	INSERT INTO k.t (id, word) VALUES (1, 'ahoy');
	SELECT JSON * FROM k.t`

func TestSmallImage(t *testing.T) {
	small := image(t, smallImage)
	var bytes int64
	check(t, filepath.WalkDir(small.Root, func(path string, entry fs.DirEntry, err error) error {
		if info, statErr := os.Lstat(path); statErr == nil && entry.Type().IsRegular() {
			bytes += info.Size()
		}
		return err
	}))
	t.Logf("the image holds %.1f MiB, and runs as %s", float64(bytes)/(1<<20), small.User)
	if small.User != "65532:65532" {
		t.Errorf("the image's user is %q", small.User)
	}

	c, process := runAlone(t, small)
	publish(t, "127.0.0.1:9042", c.Host.IP+":9042")
	t.Setenv("HOME", t.TempDir())
	mustHold(t, run(t, "cqlsh", "-e", writeAndRead), `{"id": 1, "word": "ahoy"}`)
	mustHold(t, output(t, c.Command("flotilla", "status")), "UN  "+c.Host.IP)
	// Three quarters and a sixteenth of the container's limit.
	mustHold(t, run(t, "curl", "--silent", "--noproxy", "*", c.Host.IP+":9044/metrics"),
		"\ngo_gc_gomemlimit_bytes 2.01326592e+08\n", "\nflotilla_storage_buffer_limit_bytes 1.6777216e+07\n")

	refusal, err := c.Command("flotilla", "serve", "--listen-all").CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited || !strings.Contains(string(refusal), "lacks peer certificates") {
		t.Errorf("a command of one's own must not inherit --insecure: %v\n%s", err, refusal)
	}
	process.Terminate()
	<-process.Exited
	check(t, process.Err)

	again := &sandbox.Container{Image: small, Hostnames: []string{"6a7b8c9d0e1f"}, Mounts: c.Mounts}
	start(t, again)
	awaitReady(t, again)
	mustHold(t, run(t, "cqlsh", again.Host.IP, "-e", "SELECT word FROM k.t"), "ahoy")
}

func TestCqlshImage(t *testing.T) {
	c, _ := runAlone(t, image(t, cqlshImage))
	mustHold(t, output(t, c.Command("cqlsh", "-e", writeAndRead)), `{"id": 1, "word": "ahoy"}`)
	mustHold(t, output(t, c.Command("nodetool", "status")), "UN  "+c.Host.IP)
}
