//go:build drivers

package drivers

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"flotilla/tests/harness"
)

func TestPython(t *testing.T) {
	folder := toolsFolder(t, "python")
	install(t, "python3", "-m", "venv", folder)
	install(t, filepath.Join(folder, "bin", "pip"), "install", "--quiet", "--requirement", "python/requirements.txt")
	runCheck(t, nil, filepath.Join(folder, "bin", "python"), "python/check.py")
}

func TestNode(t *testing.T) {
	folder := toolsFolder(t, "node")
	install(t, "cp", "node/package.json", folder)
	install(t, "npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund")
	runCheck(t, []string{"NODE_PATH=" + filepath.Join(folder, "node_modules")}, "node", "node/check.js")
}

func TestJava(t *testing.T) {
	folder := toolsFolder(t, "java")
	// Jars of an earlier version would shadow the new ones.
	if err := os.RemoveAll(folder); err != nil {
		t.Fatal(err)
	}
	install(t, "mvn", "--quiet", "--batch-mode", "--file", "java/pom.xml", "dependency:copy-dependencies", "-DoutputDirectory="+folder)
	runCheck(t, nil, "java", "--source", "25", "-cp", filepath.Join(folder, "*"), "java/Check.java")
}

func toolsFolder(t *testing.T, language string) string {
	folder := filepath.Join(harness.Root(t), ".tools", "drivers", language)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	return folder
}

func install(t *testing.T, program string, arguments ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), program, arguments...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, arguments, err, output)
	}
}

// runCheck runs a driver's program, whose last argument is its contact point. When the program prints "kill",
// that node is killed, and the program gets a line to say so.
func runCheck(t *testing.T, environment []string, program string, arguments ...string) {
	cluster, session := startCluster(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, append(arguments, cluster.Nodes[0].Address)...)
	var messages bytes.Buffer
	command.Env, command.Stderr = append(loginEnvironment(cluster), environment...), &messages
	input, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if lines.Text() == "kill" {
			cluster.Nodes[0].Kill()
			fmt.Fprintln(input, "killed")
		}
	}
	if err := command.Wait(); err != nil || cluster.Nodes[0].Running() {
		t.Fatalf("the program ended early: %v\n%s", err, &messages)
	}
	t.Log(&messages)
	checkWrites(t, session)
}
