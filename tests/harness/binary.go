package harness

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

var builds struct {
	sync.Mutex
	done map[string]bool
}

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Dir(strings.TrimSpace(string(module)))
}

// Binary builds cmd/flotilla with the given tags, once for each test process, and returns its path.
// $FLOTILLA_TEST_BINARY names one to use instead, such as one built with -race.
func Binary(t testing.TB, tags string) string {
	t.Helper()
	if path := os.Getenv("FLOTILLA_TEST_BINARY"); path != "" {
		return path
	}
	root := Root(t)
	path := filepath.Join(root, "bin", "test", tags, "flotilla")
	builds.Lock()
	defer builds.Unlock()
	if builds.done[tags] {
		return path
	}
	DependOnSources(t)
	runAlone(t, root, "go", "build", "-tags", tags, "-o", path, "./cmd/flotilla")
	if builds.done == nil {
		builds.done = map[string]bool{}
	}
	builds.done[tags] = true
	return path
}

// DependOnSources keeps go test from reporting a cached result after the checkout has changed. It notices the folders
// that a test reads, but not those that the test's child processes do.
func DependOnSources(t testing.TB) {
	t.Helper()
	Check(t, fs.WalkDir(os.DirFS(Root(t)), ".", func(path string, entry fs.DirEntry, err error) error {
		generated := path == "bin" || path == "dist" || path == "reports" || len(path) > 1 && path[0] == '.'
		if err == nil && entry.IsDir() && generated {
			return fs.SkipDir
		}
		return err
	}))
}

// Tool returns the path of a file under .tools, for which the Makefile has a rule, installing it if need be.
func Tool(t testing.TB, name string) string {
	t.Helper()
	root := Root(t)
	path := filepath.Join(root, ".tools", name)
	runAlone(t, root, "make", path)
	return path
}

// Cqlsh is Tool, for cqlsh.
func Cqlsh(t testing.TB) string {
	t.Helper()
	return Tool(t, "cqlsh/bin/cqlsh")
}

// runAlone runs a build step under a lock. Packages are tested side by side: the first does the work, and
// the others find it done.
func runAlone(t testing.TB, root, name string, arguments ...string) {
	t.Helper()
	lock, err := os.Open(filepath.Join(root, "Makefile"))
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(name, arguments...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}
