//go:build deploy

package deploy

import (
	"debug/buildinfo"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"flotilla/tests/harness"
)

var alsoRun = flag.String("also", "", "a shell command that must succeed against each installed cluster, at $CQLSH_HOST")

func shell(t *testing.T, folder, script string, arguments ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script, "sh"}, arguments...)...)
	cmd.Dir = folder
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func useInstalled(t *testing.T, binary string) {
	t.Log(shell(t, "/", `"$1" version`, binary))
	term := startDev(t, binary)
	if *alsoRun != "" {
		output, err := term.run(t, *alsoRun, "")
		t.Log(output)
		check(t, err)
	}
	term.followWalkthroughs(t)
}

// `make dist` has made the archives.
func TestInstallFromAnArchive(t *testing.T) {
	dist := filepath.Join(harness.Root(t), "dist")
	summed := shell(t, dist, "shasum -a 256 --check SHA256SUMS")
	for _, platform := range []string{"linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"} {
		folder := t.TempDir()
		shell(t, folder, `tar -xz --strip-components 1 -f "$1"/flotilla-*-$2.tar.gz; ls nodetool docs/deploy.md deploy/systemd/flotilla.service`, dist, platform)
		binary := filepath.Join(folder, "flotilla")
		build, err := buildinfo.ReadFile(binary)
		check(t, err)
		system, architecture, _ := strings.Cut(platform, "-")
		for _, want := range []string{"GOOS=" + system, "GOARCH=" + architecture, "CGO_ENABLED=0", platform + ".tar.gz: OK"} {
			if !strings.Contains(build.String()+summed, want+"\n") {
				t.Errorf("%s lacks %s", platform, want)
			}
		}
		if system == runtime.GOOS && architecture == runtime.GOARCH {
			release := strings.TrimSuffix(strings.Fields(shell(t, folder, "./flotilla version"))[1], ",")
			_, err := os.Stat(filepath.Join(dist, "flotilla-"+release+"-"+platform+".tar.gz"))
			check(t, err)
			useInstalled(t, binary)
		}
	}
}

func TestInstallFromAClone(t *testing.T) {
	folder := t.TempDir()
	shell(t, folder, `git clone --quiet "file://$1" clone; cd clone; GOBIN=$2/bin go install ./cmd/flotilla; cd ..; rm -rf clone`, harness.Root(t), folder)
	useInstalled(t, filepath.Join(folder, "bin", "flotilla"))
}
