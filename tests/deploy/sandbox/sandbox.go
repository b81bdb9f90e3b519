// Package sandbox stands in for a container engine. It builds real images with buildah, and runs them with their
// own user, root folder, host name and network namespace. It enforces no resource limit and filters no system call.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"flotilla/tests/harness"
)

// Enter starts the test process again in namespaces of its own, and returns there. So no packet can leave, and
// every bridge, mount and process that the tests make ends with them. Call it first in TestMain.
func Enter() error {
	if os.Getuid() != 0 {
		return errors.New("these tests make namespaces, which needs root")
	}
	const entered = "SANDBOX_ENTERED"
	if os.Getenv(entered) == "" {
		unshare, err := exec.LookPath("unshare")
		if err != nil {
			return err
		}
		arguments := []string{"unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}
		return syscall.Exec(unshare, append(arguments, os.Args...), append(os.Environ(), entered+"=1"))
	}
	return shell(`mount -t tmpfs tmpfs /run
		ip link set lo up
		ip link add switch address 02:00:00:00:00:01 type bridge
		ip address add $1/16 dev switch
		ip link set switch up
		ip route add local $2 dev lo`, Gateway, ServiceRange)
}

func shell(script string, arguments ...string) error {
	if output, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, arguments...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %q: %w\n%s", script, arguments, err, output)
	}
	return nil
}

// Output runs a command that must succeed, and returns its standard output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, exit.Stderr)
	}
	harness.Check(t, err)
	return string(output)
}
