//go:build deploy

package rehearsal

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"flotilla/tests/deploy/sandbox"
	"flotilla/tests/harness"
)

// The tests run in the checkout, and keep the images that they share in store.
var root, store string

func TestMain(m *testing.M) {
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(store)
	m.Run()
}

func setUp() (err error) {
	if err := sandbox.Enter(); err != nil {
		return err
	}
	if root, err = filepath.Abs("../../.."); err != nil {
		return err
	}
	if err := os.Setenv("PATH", root+"/.tools/cqlsh/bin:"+root+"/.tools/kubernetes/bin:"+os.Getenv("PATH")); err != nil {
		return err
	}
	if err := os.Chdir(root); err != nil {
		return err
	}
	store, err = os.MkdirTemp("", "images")
	return err
}

var check, output = harness.Check, sandbox.Output

func run(t *testing.T, arguments ...string) string {
	t.Helper()
	return output(t, exec.Command(arguments[0], arguments[1:]...))
}

func mustHold(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Fatalf("no %q in:\n%s", want, text)
		}
	}
}

// start gives a container a host unless it has one, and runs it until the test ends.
func start(t *testing.T, c *sandbox.Container) *sandbox.Process {
	t.Helper()
	if c.Host == nil {
		c.Host = newHost(t)
	}
	check(t, c.Create(t.TempDir()))
	process, err := c.Start()
	check(t, err)
	t.Cleanup(func() {
		if process.Kill(); t.Failed() {
			t.Logf("log of %s:\n%s", c.Hostnames[0], c.Log())
		}
	})
	return process
}

func newHost(t *testing.T) *sandbox.Host {
	host, err := sandbox.NewHost()
	check(t, err)
	t.Cleanup(func() { check(t, host.Close()) })
	return host
}

// newVolume makes a volume as Docker does: with the owner and mode of the image's folder.
func newVolume(t *testing.T, image *sandbox.Image, target string) sandbox.Mount {
	source := filepath.Join(t.TempDir(), "volume")
	run(t, "cp", "--archive", filepath.Join(image.Root, target), source)
	return sandbox.Mount{Source: source, Target: target}
}

func publish(t *testing.T, address, target string) {
	listener, err := sandbox.Forward(address, func() string { return target })
	check(t, err)
	t.Cleanup(func() { listener.Close() })
}
